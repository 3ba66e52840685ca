//! The events that the model sees as messages, in the order it sees them.

use crate::stored::StoredLine;
use crate::{CheckResult, require, shape};
use dsh_sdk::session::{Event, EventData, SeqRange, SurfaceOp, format};
use serde_json::Value;

#[derive(Default)]
pub struct History {
    nodes: Vec<Node>,
}

#[derive(Clone)]
struct Node {
    seq: u64,
    /// Absent for an assistant message with no content, which holds its place but is not shown.
    line: Option<StoredLine>,
    is_prompt: bool,
}

pub struct VisibleMessage {
    pub line: StoredLine,
    /// Whether the event is a `user/message`.
    pub is_prompt: bool,
}

/// What a batch will do to the history.
#[derive(Default)]
pub struct Change {
    /// The whole history as of the batch's last replacement.
    rewritten: Option<Vec<Node>>,
    appended: Vec<Node>,
}

impl History {
    pub fn stage(&self, change: &mut Change, event: &Event, line: &StoredLine) -> CheckResult {
        let is_prompt = matches!(event.data, EventData::UserMessage(_));
        let node = || Node { seq: event.seq, line: (!is_blank(event)).then(|| line.clone()), is_prompt };
        match &event.surface {
            None => {}
            Some(SurfaceOp::Append) => change.appended.push(node()),
            Some(SurfaceOp::Replace(range)) => {
                let nodes = change.rewritten.get_or_insert_with(|| self.nodes.clone());
                nodes.append(&mut change.appended);
                let (first, last) = (position(nodes, range.first)?, position(nodes, range.last)?);
                require(first <= last, "the range that it replaces ends before it starts")?;
                check_replacement(&nodes[first..=last], event, line)?;
                nodes.splice(first..=last, [node()]);
            }
        }
        Ok(())
    }

    /// The seqs of its events, in order.
    pub fn seqs(&self) -> Vec<u64> {
        self.nodes.iter().map(|node| node.seq).collect()
    }

    /// Applies a change. Returns the messages that it added, or all messages if it had a replacement.
    pub fn commit(&mut self, change: Change) -> impl Iterator<Item = VisibleMessage> {
        let first = if change.has_replacement() { 0 } else { self.nodes.len() };
        if let Some(nodes) = change.rewritten {
            self.nodes = nodes;
        }
        self.nodes.extend(change.appended);
        self.nodes[first..]
            .iter()
            .filter_map(|node| Some(VisibleMessage { line: node.line.clone()?, is_prompt: node.is_prompt }))
    }
}

impl Change {
    pub fn has_replacement(&self) -> bool {
        self.rewritten.is_some()
    }

    /// Appends a reply or a tool's result that has not been parsed.
    pub fn append_unread(&mut self, seq: u64, line: &StoredLine) {
        self.appended.push(Node { seq, line: Some(line.clone()), is_prompt: false });
    }

    /// Hides the unread replies that have turned out to be blank. Their seqs are in rising order.
    pub fn hide(&mut self, blank: &[u64]) {
        let nodes = self.rewritten.iter_mut().flatten().chain(&mut self.appended);
        nodes.filter(|node| blank.binary_search(&node.seq).is_ok()).for_each(|node| node.line = None);
    }

    /// The seq of the oldest event that its replacements have left in the history, or 0 if it has none.
    pub fn oldest_kept(&self) -> u64 {
        self.rewritten.iter().flatten().map(|node| node.seq).min().unwrap_or(0)
    }
}

pub fn is_blank(event: &Event) -> bool {
    matches!(&event.data, EventData::AssistantMessage(reply) if reply.message.content.is_empty())
}

fn position(nodes: &[Node], seq: u64) -> Result<usize, String> {
    let position = nodes.iter().position(|node| node.seq == seq);
    position.ok_or_else(|| format!("it replaces event {seq}, which is not on the surface"))
}

fn check_replacement(replaced: &[Node], event: &Event, line: &StoredLine) -> CheckResult {
    let sources = shape::sorted(&event.sources);
    let covering = |seq| sources.get(sources.partition_point(|range: &SeqRange| range.last < seq));
    if let Some(Node { seq, .. }) = replaced.iter().find(|node| covering(node.seq).is_none_or(|by| by.first > node.seq))
    {
        return Err(format!("it replaces event {seq} without naming it as a source"));
    }
    match (&event.data, replaced) {
        (EventData::ToolResult(_), [Node { line: Some(old), .. }]) if without_result(old) == without_result(line) => {
            Ok(())
        }
        (EventData::ToolResult(_), _) => Err("it may replace only one tool/result, and change only its content".into()),
        _ => Ok(()),
    }
}

/// The type and data of a line, without the content of its tool result.
fn without_result(line: &StoredLine) -> Option<(Value, Value)> {
    // The line goes through the codec first, which replaces the lone surrogates that `Value` can't hold.
    let mut line: Value = serde_json::from_str(&format::encode(&format::decode(&line.text()).ok()?).ok()?).ok()?;
    line.pointer_mut("/data/message/content/0/content")?.take();
    Some((line["type"].take(), line["data"].take()))
}
