//! The subagents of a run. Their lines are indented by depth and labelled, since several work at once.

use crate::screen::{self, DIM, RED};
use dsh_sdk::session::{EventData, Header, TurnEndReason};
use dsh_sdk::text;
use serde_json::Value;
use std::collections::BTreeMap;

pub const EVENT_TYPES: [&str; 3] = [DESCRIPTOR, "turn/start", "turn/end"];

const DESCRIPTOR: &str = "subagent/descriptor";
const MAX_LABEL_BYTES: usize = 24;
const MAX_INDENT: u32 = 8;

/// A child's entry is kept when its session closes, so that it still has its label if it is resumed.
#[derive(Default)]
pub struct Tree(BTreeMap<String, Child>);

pub struct Child {
    depth: u32,
    label: String,
}

impl Tree {
    pub fn open(&mut self, header: Header) {
        if header.is_subagent() {
            let child = Child { depth: header.delegation_depth.max(1), label: text::tail(&header.id, 8).into() };
            self.0.entry(header.id).or_insert(child);
        }
    }

    pub fn child(&mut self, session: &str) -> Option<&mut Child> {
        self.0.get_mut(session)
    }
}

impl Child {
    /// Returns the style and text of the event's line, if it has one. A child's replies are meant for its parent, so
    /// they are not shown.
    pub fn describe(&mut self, event: &EventData) -> Option<(&'static str, String)> {
        let (style, branch, text) = match event {
            EventData::Other(other) if other.kind == DESCRIPTOR => {
                let descriptor: Value = serde_json::from_str(&other.data).ok()?;
                self.label = text::head(descriptor["label"].as_str()?, MAX_LABEL_BYTES).into();
                return None;
            }
            EventData::TurnStart(_) => (DIM, '┌', "started".into()),
            EventData::TurnEnd(end) => match &end.reason {
                TurnEndReason::Completed => (DIM, '└', "done".into()),
                TurnEndReason::Error(failure) => (RED, '└', format!("failed: {}", failure.message)),
                _ => (RED, '└', "stopped".into()),
            },
            other => screen::activity(other).map(|(style, text)| (style, '│', text))?,
        };
        let indent = "│ ".repeat(self.depth.min(MAX_INDENT) as usize - 1);
        Some((style, format!("  {indent}{branch} [{}] {text}", self.label)))
    }
}
