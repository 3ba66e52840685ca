//! A question of this plugin's own, in place of the composer: pick an item, or type a line.

use super::View;
use super::editor::Editor;
use super::menu::{Item, Menu, matching};
use crate::input::Key;
use crate::text::{ACCENT, BOLD, DIM, Line, paragraph, span};

pub struct Dialog {
    title: String,
    items: Vec<Item>,
    menu: Menu,
    field: Editor,
    /// Whether what is typed counts as an answer if no item matches it.
    takes_text: bool,
    is_secret: bool,
    /// Whether the text of sessions is searched too.
    pub searches_sessions: bool,
}

impl Dialog {
    pub fn pick(title: impl Into<String>, items: Vec<Item>) -> Self {
        let (title, menu, field) = (title.into(), Menu::new(items.clone()), Editor::default());
        Self { title, items, menu, field, takes_text: false, is_secret: false, searches_sessions: false }
    }

    pub fn line(title: impl Into<String>) -> Self {
        Self::pick(title, Vec::new()).or_text()
    }

    pub fn secret(title: impl Into<String>) -> Self {
        Self { is_secret: true, ..Self::line(title) }
    }

    pub fn or_text(self) -> Self {
        Self { takes_text: true, ..self }
    }

    pub fn query(&self) -> String {
        self.field.text().trim().into()
    }

    /// Also lists the items with these values, each with the text in which the query was found.
    pub fn add_found(&mut self, found: impl IntoIterator<Item = (String, String)>) {
        let item =
            |(value, detail)| Some(Item { detail, ..self.items.iter().find(|item| item.value == value)?.clone() });
        let is_new = |found: &Item| self.menu.items.iter().all(|item| item.value != found.value);
        let new = Vec::from_iter(found.into_iter().filter_map(item).filter(is_new));
        self.menu.items.extend(new);
    }

    pub fn paste(&mut self, text: &str) {
        self.field.paste(text.trim());
        self.filter();
    }

    /// Gives the answer once there is one. That is `None` if the user backs out.
    pub fn press(&mut self, key: Key, width: usize) -> Option<Option<String>> {
        match key {
            Key::Escape => return Some(None),
            Key::Enter | Key::Tab => {
                return self.menu.selected().map(|item| item.value.clone()).or_else(|| self.typed()).map(Some);
            }
            Key::Newline => {}
            _ if self.menu.press(key) => {}
            _ if self.field.press(key, width) => self.filter(),
            _ => {}
        }
        None
    }

    pub fn view(&self, width: usize, height: usize) -> View {
        let mut view = View::from(paragraph(&self.title, BOLD, width));
        let mut field = self.field.clone();
        if self.is_secret {
            field.set(&"•".repeat(self.query().chars().count().min(width / 2)));
        }
        view.add(field.view(span("› ", ACCENT.bold()), width, 2));
        view.add(self.menu.view(width, height.saturating_sub(view.lines.len() + 2)));
        let hint = match (self.items.is_empty(), self.menu.items.is_empty()) {
            (true, _) if self.takes_text => "Enter to go on · Esc to cancel",
            (_, true) => "Nothing matches · Esc to cancel",
            _ => "Type to search · Enter to choose · Esc to cancel",
        };
        view.add(Line::from(span(hint, DIM)));
        view
    }

    fn typed(&self) -> Option<String> {
        Some(self.query()).filter(|text| self.takes_text && !text.is_empty())
    }

    fn filter(&mut self) {
        let mut items = matching(&self.items, &self.query());
        let is_new = |text: &String| !self.items.is_empty() && items.iter().all(|item| item.value != *text);
        items.extend(self.typed().filter(is_new).map(|text| Item::new(text, "as typed")));
        self.menu = Menu::new(items);
    }
}
