//! What is kept for one session. It is small, and stays until the session is removed.

use crate::disk;
use crate::workspace::Place;
use dsh_sdk::host::storage;
use dsh_sdk::prelude::*;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ledger {
    pub session: String,
    pub workspace: Place,
    /// Oldest first. A turn has several if subagents went on after it.
    pub spans: Vec<SpanEntry>,
    /// The undos that are not redone, oldest first.
    pub undos: Vec<UndoEntry>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SpanEntry {
    pub id: String,
    pub turn: u32,
    pub outcome: Outcome,
    /// What the user is told with its diff and its undo.
    pub notes: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Outcome {
    /// It is running, or was killed.
    Open,
    /// It has no record if it changed nothing that is covered. `has_gaps` says that it changed something else.
    Closed {
        record: Option<String>,
        has_gaps: bool,
    },
    NotCovered {
        reason: String,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UndoEntry {
    pub spans: Vec<String>,
    /// The changes that the undo itself made.
    pub record: String,
    /// Some of them may not be in the workspace, as after a kill. The next undo then finishes this one.
    pub is_partial: bool,
}

impl SpanEntry {
    pub fn record(&self) -> Option<&str> {
        if let Outcome::Closed { record, .. } = &self.outcome { record.as_deref() } else { None }
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.outcome, Outcome::Closed { .. })
    }

    pub fn may_have_changed_files(&self) -> bool {
        self.outcome != Outcome::Closed { record: None, has_gaps: false }
    }
}

fn path(session: &str) -> String {
    disk::path(&format!("sessions/{}", disk::key(session)))
}

impl Ledger {
    pub async fn load(session: &str) -> Result<Option<Self>> {
        let path = path(session);
        let parse = |bytes: Vec<u8>| serde_json::from_slice(&bytes).map_err(|_| disk::damaged(&path));
        disk::read(&path).await?.map(parse).transpose()
    }

    pub async fn load_or_new(session: &str, workspace: &Place) -> Result<Self> {
        let new = || Self { session: session.into(), workspace: workspace.clone(), spans: vec![], undos: vec![] };
        Ok(Self::load(session).await?.unwrap_or_else(new))
    }

    pub async fn save(&self) -> Result<()> {
        disk::write(&path(&self.session), serde_json::to_vec(self)?).await
    }

    pub async fn remove(session: &str) -> Result<()> {
        storage::remove(path(session)).await
    }

    /// Only the last undo can be partial.
    pub fn set_partial(&mut self, is_partial: bool) {
        if let Some(undo) = self.undos.last_mut() {
            undo.is_partial = is_partial;
        }
    }

    pub fn is_undone(&self, span: &SpanEntry) -> bool {
        self.undos.iter().any(|undo| undo.spans.contains(&span.id))
    }

    pub fn in_effect(&self) -> impl DoubleEndedIterator<Item = &SpanEntry> {
        self.spans.iter().filter(|span| !self.is_undone(span))
    }

    pub fn spans_of<'a>(&'a self, undo: &'a UndoEntry) -> impl Iterator<Item = &'a SpanEntry> {
        self.spans.iter().filter(|span| undo.spans.contains(&span.id))
    }

    pub fn records(&self) -> impl Iterator<Item = &str> {
        self.spans.iter().filter_map(SpanEntry::record).chain(self.undos.iter().map(|undo| undo.record.as_str()))
    }
}
