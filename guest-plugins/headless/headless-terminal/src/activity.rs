//! The lines for what one agent does besides talking.

use dsh_sdk::llm::{Block, ToolCallBlock};
use dsh_sdk::session::{EventData, ToolResult};
use dsh_transcript::diff::Kind;
use dsh_transcript::{CallResult, main_argument, text_of};
use serde_json::Value;
use std::collections::BTreeMap;

const BOLD: &str = "1";
pub const DIM: &str = "2";
pub const RED: &str = "31";
const GREEN: &str = "32";
pub const YELLOW: &str = "33";

const MAX_DIFF_LINES: usize = 20;

/// A style and a text.
pub type Line = (&'static str, String);

#[derive(Default)]
pub struct Activity {
    /// The title of each call that has no result yet, by its id.
    open_calls: BTreeMap<String, String>,
    /// The call that the last line was about.
    last_call: String,
}

impl Activity {
    pub fn lines(&mut self, event: &EventData) -> Vec<Line> {
        match event {
            EventData::ToolCall(event) => vec![self.call(&event.call)],
            EventData::ToolResult(result) => self.result(result),
            EventData::Other(other) => self.other(&other.kind, &serde_json::from_str(&other.data).unwrap_or_default()),
            _ => Vec::new(),
        }
    }

    fn call(&mut self, ToolCallBlock { id, name, arguments }: &ToolCallBlock) -> Line {
        let parsed = serde_json::from_str(arguments).unwrap_or_default();
        let title = format!("{name} {}", main_argument(&parsed).unwrap_or(arguments));
        self.open_calls.insert(id.clone(), title.clone());
        self.last_call.clone_from(id);
        (BOLD, format!("• {title}"))
    }

    fn result(&mut self, ToolResult { message, meta, .. }: &ToolResult) -> Vec<Line> {
        let Some(Block::ToolResult(block)) = message.content.first() else { return Vec::new() };
        // A pruned result is logged again, and has no open call.
        let Some(title) = self.open_calls.remove(&block.call_id) else { return Vec::new() };
        let meta = meta.as_deref().and_then(|meta| serde_json::from_str(meta).ok()).unwrap_or_default();
        let mut lines = details(&CallResult::new(text_of(message), block.is_error, &meta));
        // Calls overlap, so the title is repeated if another's lines have come since.
        if !lines.is_empty() && std::mem::replace(&mut self.last_call, block.call_id.clone()) != block.call_id {
            lines.insert(0, (DIM, format!("↳ {title}")));
        }
        lines
    }

    fn other(&mut self, event_type: &str, data: &Value) -> Vec<Line> {
        match event_type {
            "compaction/start" => vec![(DIM, "Summarising earlier messages".into())],
            "llm/retry" => {
                let seconds = data["delayMs"].as_f64().unwrap_or_default() / 1000.0;
                let cause = data["failure"]["message"].as_str().unwrap_or_default();
                vec![(YELLOW, format!("Retrying in {seconds:.1} s: {cause}"))]
            }
            // A program may make thousands of calls, so only those that changed a file or failed are shown.
            "tool/code-dispatch" => {
                let call = dsh_transcript::Call::from_code(data);
                let mut lines = call.result.as_ref().map(details).unwrap_or_default();
                if !lines.is_empty() {
                    self.last_call.clear();
                    lines.insert(0, (BOLD, format!("  • {} {}", call.name, call.main_argument)));
                }
                lines
            }
            _ => Vec::new(),
        }
    }
}

/// What a person should know of a result: its error, what the sandbox denied, how it ended and what it changed.
fn details(result: &CallResult) -> Vec<Line> {
    let mut text = result.text.lines();
    let failure = if result.is_error { text.next() } else { text.rfind(|line| line.starts_with("[sandbox:")) };
    let status = result.status.as_deref().map(|status| (if result.has_failed { RED } else { DIM }, status));
    let diff = result.diff.iter().take(MAX_DIFF_LINES).map(|line| match line.kind {
        Kind::Removed => (RED, line.text.as_str()),
        Kind::Added => (GREEN, line.text.as_str()),
        Kind::Heading | Kind::Same => (DIM, line.text.as_str()),
    });
    let more =
        (result.diff.len() > MAX_DIFF_LINES).then(|| format!("… {} more lines", result.diff.len() - MAX_DIFF_LINES));
    let lines = failure
        .map(|line| (RED, line))
        .into_iter()
        .chain(status)
        .chain(diff)
        .chain(more.as_deref().map(|more| (DIM, more)));
    lines.map(|(style, line)| (style, format!("  {line}"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsh_sdk::llm::{Message, Role, Source, ToolResultBlock};
    use dsh_sdk::session::{Position, ToolCall};

    const AT: Position = Position { turn: 1, step: 1 };

    #[test]
    fn a_result_is_shown_under_its_own_call() {
        let call = |id: &str| {
            let call =
                ToolCallBlock { id: id.into(), name: "bash".into(), arguments: format!(r#"{{"command": "{id}"}}"#) };
            EventData::ToolCall(ToolCall { at: AT, call })
        };
        let result = |id: &str| {
            let block = ToolResultBlock { call_id: id.into(), content: Vec::new(), is_error: false };
            let message = Message {
                id: "".into(),
                role: Role::User,
                content: vec![Block::ToolResult(block)],
                source: Source::User,
                extra: None,
            };
            EventData::ToolResult(ToolResult {
                at: AT,
                message,
                error: None,
                meta: Some(format!(r#"{{"status": "{id} ended"}}"#)),
            })
        };
        let mut activity = Activity::default();
        let events = [call("a"), call("b"), result("a"), result("b"), call("c"), result("c"), result("a")];
        let shown = Vec::from_iter(events.iter().flat_map(|event| activity.lines(event)).map(|(_, text)| text));
        assert_eq!(shown.join("|"), "• bash a|• bash b|↳ bash a|  a ended|↳ bash b|  b ended|• bash c|  c ended");
    }
}
