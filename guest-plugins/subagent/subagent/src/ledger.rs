//! The runs of an agent's children, noted in its own log, so that after a crash it is known which never ended.

use crate::descriptor::Mode;
use crate::tree::Member;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, Durability, Event, EventData, Header, store};
use dsh_sdk::subagent::StopReason;
use serde_json::json;
use std::collections::BTreeMap;

const START: &str = "subagent/run-start";
const END: &str = "subagent/run-end";

/// A child's latest run.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub child_id: String,
    pub mode: Mode,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// Where the run begins in the child's log.
    pub from_seq: u64,
    /// Where its end stands in the parent's log.
    #[serde(skip)]
    pub ended_at: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct End {
    child_id: String,
}

/// Flushed, since a parent that waits for its children writes nothing more by itself.
pub async fn note_start(child: &Member, from_seq: u64) -> Result<()> {
    let (cx, parent) = (&child.family.cx, &child.family.parent);
    let (mode, label) = (child.descriptor.mode, child.descriptor.label.clone());
    let entry = Entry { child_id: child.id.clone(), mode, label, from_seq, ended_at: None };
    session::append(cx, parent, EventData::other(START, &entry)?).await?;
    store::flush(cx, parent.clone(), Durability::Os).await
}

pub async fn note_end(cx: &Context, parent: &str, child: &str, stop_reason: StopReason) -> Result<()> {
    let end = EventData::other(END, &json!({"childId": child, "stopReason": stop_reason.name()}))?;
    session::append(cx, parent, end).await.map(drop)
}

/// Oldest first. The children of a session that this one was forked from are not its own.
pub async fn read(cx: &Context, parent: &Header) -> Result<Vec<Entry>> {
    let mut latest = BTreeMap::<String, (u64, Entry)>::new();
    for Event { seq, data, .. } in
        session::read_all(cx, &parent.id, parent.seed_length.unwrap_or(0), &[START, END]).await?
    {
        let EventData::Other(event) = data else { continue };
        if event.kind == START {
            let entry: Entry = serde_json::from_str(&event.data)?;
            latest.insert(entry.child_id.clone(), (seq, entry));
        } else if let Some((_, entry)) = latest.get_mut(&serde_json::from_str::<End>(&event.data)?.child_id) {
            entry.ended_at = Some(seq);
        }
    }
    let mut entries: Vec<_> = latest.into_values().collect();
    entries.sort_by_key(|(seq, _)| *seq);
    Ok(entries.into_iter().map(|(_, entry)| entry).collect())
}
