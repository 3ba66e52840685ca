//! `/panels`: shows a plugin's panel, and asks for the fields of its forms one by one.

use super::Driver;
use super::requests::usage;
use crate::log::card::{list, text};
use crate::widgets::dialog::Dialog;
use crate::widgets::menu::Item;
use crate::widgets::{card, entry};
use dsh_sdk::prelude::*;
use dsh_sdk::ui::extension_types::PanelAction;
use dsh_sdk::ui::panels;
use serde_json::{Map, Value};

/// The buttons and the forms of a section. Each has a `label` and an `action`.
fn controls(section: &Value) -> Vec<&Value> {
    match section["type"].as_str() {
        Some("buttons") => list(&section["buttons"]).collect(),
        Some("form") => vec![section],
        _ => Vec::new(),
    }
}

impl Driver {
    pub(super) async fn show_panel(&'static self, input: &str) -> Result<()> {
        let offered = panels::all(&self.cx).await?;
        let row = match (input.trim(), &offered[..]) {
            ("", []) => return Err(usage("no running plugin has a panel")),
            ("", [only]) => only.row.clone(),
            ("", _) => {
                let items = offered.iter().map(|panel| Item::new(&panel.row, &panel.title));
                self.ask(Dialog::pick("Panels", items.collect())).await?
            }
            (row, _) => row.into(),
        };
        let mut action = None;
        loop {
            let panel: Value = serde_json::from_str(&panels::show(&self.cx, row.clone(), action).await?)?;
            let shown = Vec::from_iter(list(&panel).filter(|section| controls(section).is_empty()).cloned());
            self.show(|width| {
                let body = card::sections(&shown, "", width.saturating_sub(2), false).lines;
                [entry::prompt(&format!("/panels {row}"), width), card::indent(body)].concat()
            });
            let controls = Vec::from_iter(list(&panel).flat_map(controls));
            if controls.is_empty() {
                return Ok(());
            }
            action = Some(self.choose_action(&row, &controls).await?);
        }
    }

    /// The row's name heads each question, so that a panel can't pass for one of dsh's own.
    async fn choose_action(&'static self, row: &str, controls: &[&Value]) -> Result<PanelAction> {
        let item =
            |(index, control): (usize, &&Value)| Item::new(index.to_string(), "").labelled(text(&control["label"]));
        let items = controls.iter().enumerate().map(item).collect();
        let control =
            controls[self.ask(Dialog::pick(format!("The panel of {row}"), items)).await?.parse().unwrap_or(0)];
        let mut values = control["values"].as_object().cloned().unwrap_or_else(Map::new);
        for (name, schema) in control["schema"]["properties"].as_object().into_iter().flatten() {
            let title = format!("{row} asks for {}", schema["title"].as_str().unwrap_or(name));
            let value = self.ask_for_field(title, schema, values.get(name).unwrap_or(&schema["default"])).await?;
            values.insert(name.clone(), value);
        }
        values.retain(|_, value| !value.is_null());
        Ok(PanelAction { name: text(&control["action"]), values: Value::Object(values).to_string() })
    }

    async fn ask_for_field(&'static self, title: String, schema: &Value, current: &Value) -> Result<Value> {
        let choices = match schema["type"] == "boolean" {
            true => vec![true.into(), false.into()],
            false => Vec::from_iter(list(&schema["enum"]).cloned()),
        };
        let kept = Item::new(text(current), "as it is");
        let others = choices.iter().filter(|choice| *choice != current).map(|choice| Item::new(text(choice), ""));
        let dialog = Dialog::pick(title.clone(), [kept].into_iter().chain(others).collect());
        let answer = self.ask(if choices.is_empty() { dialog.or_text() } else { dialog }).await?;
        if let Some(known) = choices.iter().chain([current]).find(|choice| text(choice) == answer) {
            return Ok(known.clone());
        }
        match schema["type"].as_str() {
            None | Some("string") => Ok(answer.into()),
            Some(kind) => {
                serde_json::from_str(&answer).map_err(|_| usage(format!("{title}, which must be a JSON {kind}")))
            }
        }
    }
}
