//! What compaction writes to the log.

use crate::cut;
use crate::summary::Summary;
use dsh_sdk::compaction::Entry;
use dsh_sdk::llm::{Block, Message, PluginSource, Role, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{Draft, EventData, SeqRange, SurfaceOp};
use serde_json::{Value, json};

pub const SUMMARY: &str = "compaction/summary";
/// The reference uses the same name for this source, so that it and dsh can resume each other's sessions.
const PLUGIN: &str = "compact";
const PREFACE: &str = "The earlier part of this conversation is summarised here. Carry on from where it ends.";

/// One attempt to replace a span, which is never empty.
pub struct Attempt<'a> {
    pub id: String,
    pub command: Option<String>,
    /// `None` between turns.
    pub turn: Option<u32>,
    pub span: &'a [Entry],
}

impl Attempt<'_> {
    pub fn start(&self) -> Result<Draft> {
        event("compaction/start", [self.ids(), json!({"turn": self.turn})])
    }

    pub fn end(&self, error: Option<&Error>) -> Result<Draft> {
        let error = without_nulls(json!({"error": error.map(|error| &error.message)}));
        event("compaction/end", [self.ids(), json!({"turn": self.turn}), error])
    }

    pub fn summary(&self, Summary { text, config, usage }: &Summary) -> Result<Draft> {
        let usage = usage.as_ref().map(|usage| {
            without_nulls(json!({
                "inputTokens": usage.input_tokens, "outputTokens": usage.output_tokens,
                "cacheReadTokens": usage.cache_read_tokens, "cacheWriteTokens": usage.cache_write_tokens,
                "costUsd": usage.cost_usd(),
            }))
        });
        let written = without_nulls(json!({
            "summary": [{"type": "text", "text": text}], "provider": config.provider, "model": config.model,
            "maxTokens": config.max_tokens, "usage": usage,
        }));
        event(SUMMARY, [self.ids(), shadowed_fields(self.span), written])
    }

    /// What the model sees in place of the span. `kept` follows the summary.
    pub fn message(&self, summary: &Summary, kept: &str) -> Message {
        let source = PluginSource { plugin: PLUGIN.into(), form: None, extra: Some(self.ids().to_string()) };
        let body = summary.text.replace("</compacted-summary", "<\\/compacted-summary");
        let text = format!("{PREFACE}\n\n<compacted-summary>\n{body}\n</compacted-summary>{kept}");
        Message::new(Role::User, Source::Plugin(source), vec![Block::Text(text)])
    }

    pub fn replacement(&self, message: Message) -> Draft {
        let sources = self.span.iter().map(|entry| SeqRange::one(entry.seq)).collect();
        Draft {
            data: EventData::UserMessage(message),
            surface: Some(SurfaceOp::Replace(seq_range(self.span))),
            sources,
            extra: None,
        }
    }

    fn ids(&self) -> Value {
        without_nulls(json!({"compactionId": self.id, "sourceCommandId": self.command}))
    }
}

pub fn pruned(entry: &Entry) -> Result<Draft> {
    event("compaction/prune", [shadowed_fields(std::slice::from_ref(entry))])
}

pub fn seq_range(span: &[Entry]) -> SeqRange {
    SeqRange { first: span[0].seq, last: span[span.len() - 1].seq }
}

fn shadowed_fields(span: &[Entry]) -> Value {
    let SeqRange { first, last } = seq_range(span);
    let seqs: Vec<u64> = span.iter().map(|entry| entry.seq).collect();
    json!({"shadowedRange": {"start": first, "end": last}, "shadowedSeqs": seqs, "shadowedTokenCount": cut::tokens(span)})
}

/// An event with the fields of all of `parts`.
fn event<const N: usize>(event_type: &str, parts: [Value; N]) -> Result<Draft> {
    let fields = parts.iter().filter_map(Value::as_object).flatten();
    EventData::other(event_type, &Value::from_iter(fields.map(|(name, value)| (name, value.clone())))).map(Draft::from)
}

/// Removes the null fields, since logs leave out absent values.
fn without_nulls(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
