//! Records the runs of an agent's children in the agent's own log, to tell after a crash which runs never ended.

use crate::descriptor::Mode;
use crate::tree::LiveChild;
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
    /// The seq at which the run begins in the child's log.
    pub from_seq: u64,
    /// The seq of the run's end event in the parent's log.
    #[serde(skip)]
    pub ended_at: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct End {
    child_id: String,
}

/// The event is flushed, since a parent that waits for its children writes nothing more that would flush it.
pub async fn log_start(child: &LiveChild, from_seq: u64) -> Result<()> {
    let (cx, parent) = (&child.group.cx, &child.group.parent);
    let (mode, label) = (child.descriptor.mode, child.descriptor.label.clone());
    let entry = Entry { child_id: child.id.clone(), mode, label, from_seq, ended_at: None };
    session::append(cx, parent, EventData::other(START, &entry)?).await?;
    store::flush(cx, parent.clone(), Durability::Os).await
}

pub async fn log_end(cx: &Context, parent: &str, child: &str, stop_reason: StopReason) -> Result<()> {
    let end = EventData::other(END, &json!({"childId": child, "stopReason": stop_reason.name()}))?;
    session::append(cx, parent, end).await.map(drop)
}

/// Returns each child's latest run, oldest first. Children of the session that `parent` was forked from are left out.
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
