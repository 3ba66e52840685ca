//! The `data` of each event type.

use super::{Fields, Node, Object, Parsed, Writer, names};
use crate::llm::{Message, NO_TOOLS, ToolCallBlock, ToolSchema};
use crate::session::{
    AssistantChunk, AssistantMessage, CancelCause, ErrorInfo, EventData, HeaderChange, HeaderReason, InboxQueue,
    InboxSplice, Position, RequestContext, RequestHeader, Todo, TodoStatus, ToolCall, ToolResult, TurnEnd,
    TurnEndReason,
};

names!(TodoStatus { Pending = "pending", InProgress = "in_progress", Completed = "completed" });
names!(HeaderReason { Initial = "initial", Resume = "resume", Change = "change" });
names!(InboxQueue { NextTurn = "next-turn", NextStep = "next-step" });

enum SpliceOutcome {
    Canceled,
}
names!(SpliceOutcome { Canceled = "canceled" });

pub fn write_data(data: &EventData, out: &mut Writer) {
    match data {
        EventData::TurnStart(turn) => out.field("turn", turn),
        EventData::TurnEnd(TurnEnd { turn, reason }) => out.field("turn", turn).field("reason", reason),
        EventData::StepStart(at) | EventData::StepEnd(at) => write_position(at, out),
        EventData::UserMessage(message) => {
            message.write_fields(out);
            out
        }
        EventData::AssistantChunk(AssistantChunk { at, chunk }) => write_position(at, out).field("chunk", chunk),
        EventData::AssistantMessage(AssistantMessage { at, message, usage, interrupted }) => {
            write_position(at, out).field("message", message).optional("usage", usage);
            out.optional("interrupted", &interrupted.then_some(true))
        }
        EventData::ToolCall(ToolCall { at, call }) => {
            write_position(at, out).field("callId", &call.id);
            out.field("name", &call.name).field("arguments", &call.arguments)
        }
        EventData::ToolResult(ToolResult { at, message, error, meta }) => {
            write_position(at, out).field("message", message).optional("error", error).json("meta", meta.as_deref())
        }
        EventData::TodoWrite(todos) => out.field("todos", todos),
        EventData::RequestHeader(HeaderChange { header, reason }) => {
            out.field("header", header).field("reason", reason)
        }
        EventData::RequestContext(RequestContext { provider, model, context_window }) => {
            out.field("provider", provider).field("model", model).optional("contextWindow", context_window)
        }
        EventData::InboxSpliced(InboxSplice { target, start, removed_count, inserted, canceled }) => {
            out.field("target", target).field("start", start);
            out.optional("removedCount", &Some(*removed_count).filter(|count| *count > 0));
            out.field("inserted", inserted).optional("outcome", &canceled.then_some(SpliceOutcome::Canceled))
        }
        EventData::EndSeed | EventData::Other(_) => out,
    };
}

/// The parser for an event type that has a case of its own in [`EventData`].
pub fn reader(event_type: &str) -> Option<fn(&mut Fields) -> Parsed<EventData>> {
    Some(match event_type {
        "turn/start" => |data| data.take("turn").map(EventData::TurnStart),
        "turn/end" => |data| Ok(EventData::TurnEnd(TurnEnd { turn: data.take("turn")?, reason: data.take("reason")? })),
        "step/start" => |data| read_position(data).map(EventData::StepStart),
        "step/end" => |data| read_position(data).map(EventData::StepEnd),
        "user/message" => |data| Message::read_fields(data).map(EventData::UserMessage),
        "assistant/chunk" => |data| {
            Ok(EventData::AssistantChunk(AssistantChunk { at: read_position(data)?, chunk: data.take("chunk")? }))
        },
        "assistant/message" => |data| {
            Ok(EventData::AssistantMessage(AssistantMessage {
                at: read_position(data)?,
                message: data.take("message")?,
                usage: data.optional("usage")?,
                interrupted: data.or_default("interrupted")?,
            }))
        },
        "tool/call" => |data| {
            let (id, name, arguments) = (data.take("callId")?, data.take("name")?, data.take("arguments")?);
            Ok(EventData::ToolCall(ToolCall { at: read_position(data)?, call: ToolCallBlock { id, name, arguments } }))
        },
        "tool/result" => |data| {
            Ok(EventData::ToolResult(ToolResult {
                at: read_position(data)?,
                message: data.take("message")?,
                error: data.optional("error")?,
                meta: data.json("meta"),
            }))
        },
        "todo/write" => |data| data.take("todos").map(EventData::TodoWrite),
        "request/header" => |data| {
            Ok(EventData::RequestHeader(HeaderChange { header: data.take("header")?, reason: data.take("reason")? }))
        },
        "request/context" => |data| {
            Ok(EventData::RequestContext(RequestContext {
                provider: data.take("provider")?,
                model: data.take("model")?,
                context_window: data.optional("contextWindow")?,
            }))
        },
        "session/end-seed" => |_| Ok(EventData::EndSeed),
        "agent/inbox/spliced" => |data| {
            Ok(EventData::InboxSpliced(InboxSplice {
                target: data.take("target")?,
                start: data.take("start")?,
                removed_count: data.or_default("removedCount")?,
                inserted: data.take("inserted")?,
                canceled: data.optional::<SpliceOutcome>("outcome")?.is_some(),
            }))
        },
        _ => return None,
    })
}

pub fn write_position<'a>(at: &Position, out: &'a mut Writer) -> &'a mut Writer {
    out.field("turn", &at.turn).field("step", &at.step)
}

pub fn read_position(data: &mut Fields) -> Parsed<Position> {
    Ok(Position { turn: data.take("turn")?, step: data.take("step")? })
}

impl Object for TurnEndReason {
    fn write_fields(&self, out: &mut Writer) {
        match self {
            Self::Completed => out.text("kind", "completed"),
            Self::MaxTokens => out.text("kind", "max-tokens"),
            Self::Blocked => out.text("kind", "blocked"),
            Self::Aborted(cause) => out.text("kind", "aborted").field("reason", cause),
            Self::Error(failure) => out.text("kind", "error").field("error", failure),
            Self::Interrupted => out.text("kind", "interrupted"),
            Self::Other(other) => out.other("kind", other),
        };
    }

    fn read_fields(fields: &mut Fields) -> Parsed<Self> {
        Ok(match fields.take::<String>("kind")?.as_str() {
            "completed" => Self::Completed,
            "max-tokens" => Self::MaxTokens,
            "blocked" => Self::Blocked,
            "aborted" => Self::Aborted(fields.take("reason")?),
            "error" => Self::Error(fields.take("error")?),
            "interrupted" => Self::Interrupted,
            kind => Self::Other(fields.other(kind)),
        })
    }
}

impl Object for CancelCause {
    fn write_fields(&self, out: &mut Writer) {
        match self {
            Self::User => out.text("kind", "user"),
            Self::Parent => out.text("kind", "parent"),
            Self::Disposed => out.text("kind", "disposed"),
            Self::Hook(reason) => out.text("kind", "hook").field("reason", reason),
            Self::Other(other) => out.other("kind", other),
        };
    }

    fn read_fields(fields: &mut Fields) -> Parsed<Self> {
        Ok(match fields.take::<String>("kind")?.as_str() {
            "user" => Self::User,
            "parent" => Self::Parent,
            "disposed" => Self::Disposed,
            "hook" => Self::Hook(fields.take("reason")?),
            kind => Self::Other(fields.other(kind)),
        })
    }
}

impl Object for ErrorInfo {
    fn write_fields(&self, out: &mut Writer) {
        out.field("name", &self.name).field("code", &self.code);
    }

    fn read_fields(fields: &mut Fields) -> Parsed<Self> {
        Ok(Self { name: fields.take("name")?, code: fields.take("code")? })
    }
}

impl Object for Todo {
    fn write_fields(&self, out: &mut Writer) {
        out.field("content", &self.content).field("status", &self.status);
    }

    fn read_fields(fields: &mut Fields) -> Parsed<Self> {
        Ok(Self { content: fields.take("content")?, status: fields.take("status")? })
    }
}

impl Object for RequestHeader {
    fn write_fields(&self, out: &mut Writer) {
        out.field("config", &self.config);
        if !self.adapter_defaults.is_empty() {
            out.field("adapterDefaults", &NameSet(self.adapter_defaults.clone()));
        }
        out.optional("system", &self.system);
        match ToolSchema::list(&self.tools) {
            Ok(tools) => _ = out.json("tools", (!tools.is_empty()).then_some(&self.tools)),
            Err(error) => out.refuse(error.message),
        }
    }

    fn read_fields(fields: &mut Fields) -> Parsed<Self> {
        Ok(Self {
            config: fields.take("config")?,
            adapter_defaults: fields.or_default::<NameSet>("adapterDefaults")?.0,
            system: fields.optional("system")?,
            tools: read_tools(fields)?,
        })
    }
}

fn read_tools(fields: &mut Fields) -> Parsed<String> {
    let tools = fields.json("tools").unwrap_or(NO_TOOLS.into());
    ToolSchema::list(&tools).map_err(|error| format!(": {error}"))?;
    Ok(tools)
}

/// A set of names, as an object whose values are all `true`.
#[derive(Default)]
struct NameSet(Vec<String>);

impl Object for NameSet {
    fn write_fields(&self, out: &mut Writer) {
        for name in &self.0 {
            out.field(name, &true);
        }
    }

    fn read_fields(fields: &mut Fields) -> Parsed<Self> {
        let entries = std::mem::take(&mut fields.0).into_iter();
        let names = entries.map(|(name, value)| match value {
            Node::Bool(true) => Ok(name.into()),
            _ => Err(format!(".{name} must be true")),
        });
        names.collect::<Parsed<_>>().map(Self)
    }
}
