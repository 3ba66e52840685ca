//! Translates session events into `session/update` notifications.

use dsh_sdk::llm::{Block, Chunk, Source, ToolCallBlock, Usage};
use dsh_sdk::session::{Event, EventData, SurfaceOp, Todo, TodoStatus, ToolResult};
use dsh_sdk::text::fenced;
use dsh_sdk::tools::ToolKind;
use dsh_transcript::humanize::one_line;
use serde_json::{Value, json};
use std::collections::BTreeMap;

const TITLE_CHARS: usize = 200;
pub const REPLY: &str = "agent_message_chunk";
const THOUGHT: &str = "agent_thought_chunk";

#[derive(Default)]
pub struct Translator {
    cwd: String,
    /// A replay sends whole messages, including the user's. A live session sends deltas.
    is_replay: bool,
    context_window: Option<u64>,
    /// Whether the editor has been sent text from a request that has not ended.
    is_in_reply: bool,
    /// The kind that each of the session's tools declares, by the tool's name.
    pub tool_kinds: BTreeMap<String, ToolKind>,
}

pub fn chunk(kind: &str, text: &str) -> Value {
    json!({"sessionUpdate": kind, "content": {"type": "text", "text": text}})
}

pub fn text_content(text: &str) -> Value {
    json!({"type": "content", "content": {"type": "text", "text": text}})
}

impl Translator {
    pub fn new(cwd: String, is_replay: bool) -> Self {
        Self { cwd, is_replay, ..Self::default() }
    }

    pub fn of(&mut self, event: &Event) -> Vec<Value> {
        let update = match &event.data {
            _ if matches!(event.surface, Some(SurfaceOp::Replace(_))) => None,
            EventData::UserMessage(message) if self.is_replay && message.source == Source::User => {
                Some(chunk("user_message_chunk", &dsh_transcript::text_of(message)))
            }
            EventData::AssistantChunk(streamed) => self.delta(&streamed.chunk),
            EventData::AssistantMessage(reply) => {
                self.is_in_reply = false;
                let blocks = reply.message.content.iter().filter(|_| self.is_replay).filter_map(|block| match block {
                    Block::Text(text) => Some(chunk(REPLY, text)),
                    Block::Reasoning(text) => Some(chunk(THOUGHT, text)),
                    _ => None,
                });
                return blocks.chain(reply.usage.as_ref().zip(self.context_window).map(usage)).collect();
            }
            EventData::RequestContext(context) => {
                self.context_window = context.context_window;
                None
            }
            EventData::ToolCall(logged) => Some(self.call(&logged.call)),
            EventData::ToolResult(result) => self.result(result),
            EventData::TodoWrite(todos) => Some(plan(todos)),
            EventData::Other(other) if other.kind == "llm/retry" && std::mem::take(&mut self.is_in_reply) => {
                Some(chunk(REPLY, "\n\n*The reply broke off, and starts again.*\n\n"))
            }
            EventData::Other(other) if other.kind == "session/title" => {
                let data: Value = serde_json::from_str(&other.data).unwrap_or_default();
                Some(json!({"sessionUpdate": "session_info_update", "title": data["title"].as_str()}))
            }
            _ => None,
        };
        Vec::from_iter(update)
    }

    fn delta(&mut self, streamed: &Chunk) -> Option<Value> {
        match streamed {
            Chunk::TextDeltas(deltas) => {
                self.is_in_reply = true;
                Some(chunk(REPLY, &deltas.text))
            }
            Chunk::ReasoningDeltas(deltas) => Some(chunk(THOUGHT, &deltas.text)),
            _ => None,
        }
    }

    fn absolute(&self, path: &str) -> String {
        dsh_sdk::files::absolute(&self.cwd, path)
    }

    fn call(&self, ToolCallBlock { id, name, arguments }: &ToolCallBlock) -> Value {
        let input: Value = serde_json::from_str(arguments).unwrap_or_else(|_| json!(arguments));
        let kind = match self.tool_kinds.get(name) {
            Some(ToolKind::Read) => "read",
            Some(ToolKind::Edit) => "edit",
            Some(ToolKind::Search) => "search",
            Some(ToolKind::Execute) => "execute",
            Some(ToolKind::Fetch) => "fetch",
            Some(ToolKind::Think) => "think",
            Some(ToolKind::SwitchMode) => "switch_mode",
            None => "other",
        };
        let path = input["file_path"].as_str().or(input["path"].as_str().filter(|_| kind == "edit"));
        json!({
            "sessionUpdate": "tool_call",
            "toolCallId": id,
            "title": format!("{name} {}", one_line(dsh_transcript::main_argument(&input).unwrap_or_default(), TITLE_CHARS)).trim_end(),
            "kind": kind,
            "status": "in_progress",
            "locations": Value::from_iter(path.map(|path| json!({"path": self.absolute(path)}))),
            "rawInput": input,
        })
    }

    fn result(&self, ToolResult { message, meta, .. }: &ToolResult) -> Option<Value> {
        let Block::ToolResult(result) = message.content.first()? else { return None };
        let meta: Value = meta.as_deref().and_then(|meta| serde_json::from_str(meta).ok()).unwrap_or_default();
        let diff = |hunk: &Value| {
            let (path, old, new) = (hunk["path"].as_str()?, hunk["oldText"].as_str(), hunk["newText"].as_str()?);
            Some(json!({"type": "diff", "path": self.absolute(path), "oldText": old, "newText": new}))
        };
        let mut content: Vec<_> = meta["diffs"].as_array().into_iter().flatten().filter_map(diff).collect();
        if content.is_empty() {
            content.push(text_content(&fenced("", &dsh_transcript::text_of(message))));
        }
        let status = if result.is_error { "failed" } else { "completed" };
        Some(
            json!({"sessionUpdate": "tool_call_update", "toolCallId": result.call_id, "status": status, "content": content}),
        )
    }
}

fn usage((usage, window): (&Usage, u64)) -> Value {
    let used = usage.request_tokens().saturating_add(usage.output_tokens);
    json!({"sessionUpdate": "usage_update", "used": used, "size": window})
}

fn plan(todos: &[Todo]) -> Value {
    let entry = |Todo { content, status }: &Todo| {
        let status = match status {
            TodoStatus::Pending => "pending",
            TodoStatus::InProgress => "in_progress",
            TodoStatus::Completed => "completed",
        };
        json!({"content": content, "priority": "medium", "status": status})
    };
    json!({"sessionUpdate": "plan", "entries": Value::from_iter(todos.iter().map(entry))})
}
