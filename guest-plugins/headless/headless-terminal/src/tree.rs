//! The subagents of a run. Their lines are indented by depth and labelled, since several work at once.

use crate::activity::{Activity, DIM, Line, RED};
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
    activity: Activity,
}

impl Tree {
    pub fn open(&mut self, header: Header) {
        if header.is_subagent() {
            let child = Child {
                depth: header.delegation_depth.max(1),
                label: text::tail(&header.id, 8).into(),
                activity: Activity::default(),
            };
            self.0.entry(header.id).or_insert(child);
        }
    }

    pub fn child(&mut self, session: &str) -> Option<&mut Child> {
        self.0.get_mut(session)
    }
}

impl Child {
    /// A child's replies are meant for its parent, so they have no lines.
    pub fn describe(&mut self, event: &EventData) -> Vec<Line> {
        let (branch, lines) = match event {
            EventData::Other(other) if other.kind == DESCRIPTOR => {
                let descriptor: Value = serde_json::from_str(&other.data).unwrap_or_default();
                self.label = text::head(descriptor["label"].as_str().unwrap_or(&self.label), MAX_LABEL_BYTES).into();
                return Vec::new();
            }
            EventData::TurnStart(_) => ('┌', vec![(DIM, "started".into())]),
            EventData::TurnEnd(end) => match &end.reason {
                TurnEndReason::Completed => ('└', vec![(DIM, "done".into())]),
                TurnEndReason::Error(failure) => ('└', vec![(RED, format!("failed: {}", failure.message))]),
                _ => ('└', vec![(RED, "stopped".into())]),
            },
            other => ('│', self.activity.lines(other)),
        };
        let indent = "│ ".repeat(self.depth.min(MAX_INDENT) as usize - 1);
        lines.into_iter().map(|(style, text)| (style, format!("  {indent}{branch} [{}] {text}", self.label))).collect()
    }
}
