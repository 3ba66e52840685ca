//! A request's config, and the chunks that a model streams back.

use super::{Fields, Node, Object, Parsed, Writer};
use crate::llm::{BlockEnd, BlockStart, CallConfig, CallDeltas, Chunk, Deltas, Failure, Finish, FinishReason, Usage};

/// Packed deltas would be written as one delta, so [`DeltaRun`](super::DeltaRun) splits them first.
impl Object for Chunk {
    fn write_fields(&self, out: &mut Writer) {
        match self {
            Self::BlockStart(BlockStart { index, block_type }) => {
                out.text("type", "block-start").field("index", index).field("blockType", block_type)
            }
            Self::TextDeltas(Deltas { index, text, .. }) => {
                out.text("type", "text-delta").field("index", index).field("text", text)
            }
            Self::ReasoningDeltas(Deltas { index, text, .. }) => {
                out.text("type", "reasoning-delta").field("index", index).field("text", text)
            }
            Self::ToolCallDeltas(CallDeltas { id, name, arguments }) => {
                out.text("type", "tool-call-delta").field("index", &arguments.index).field("id", id);
                out.optional("name", name).field("argumentsDelta", &arguments.text)
            }
            Self::BlockEnd(BlockEnd { index, block }) => {
                out.text("type", "block-end").field("index", index).field("block", block)
            }
            Self::Usage(usage) => out.text("type", "usage").field("usage", usage),
            Self::Finish(Finish { reason, replay_state }) => {
                out.text("type", "finish").field("reason", reason).json("replayState", replay_state.as_deref())
            }
            Self::Other(other) => out.other("type", other),
        };
    }

    fn read_fields(fields: &mut Fields) -> Parsed<Self> {
        fn delta(fields: &mut Fields, key: &str) -> Parsed<Deltas> {
            let text: String = fields.take(key)?;
            Ok(Deltas { index: fields.take("index")?, ends: vec![text.len() as u32], text })
        }

        Ok(match fields.take::<String>("type")?.as_str() {
            "block-start" => {
                Self::BlockStart(BlockStart { index: fields.take("index")?, block_type: fields.take("blockType")? })
            }
            "text-delta" => Self::TextDeltas(delta(fields, "text")?),
            "reasoning-delta" => Self::ReasoningDeltas(delta(fields, "text")?),
            "tool-call-delta" => Self::ToolCallDeltas(CallDeltas {
                id: fields.take("id")?,
                name: fields.optional("name")?,
                arguments: delta(fields, "argumentsDelta")?,
            }),
            "block-end" => Self::BlockEnd(BlockEnd { index: fields.take("index")?, block: fields.take("block")? }),
            "usage" => Self::Usage(fields.take("usage")?),
            "finish" => {
                Self::Finish(Finish { reason: fields.take("reason")?, replay_state: fields.json("replayState") })
            }
            kind => Self::Other(fields.other(kind)),
        })
    }
}

impl Object for FinishReason {
    fn write_fields(&self, out: &mut Writer) {
        match self {
            Self::Stop => out.text("kind", "stop"),
            Self::ToolCalls => out.text("kind", "tool-calls"),
            Self::MaxTokens => out.text("kind", "max-tokens"),
            Self::Error(failure) => out.text("kind", "error").field("failure", failure),
            Self::Aborted(failure) => out.text("kind", "aborted").field("failure", failure),
            Self::Other(other) => out.other("kind", other),
        };
    }

    fn read_fields(fields: &mut Fields) -> Parsed<Self> {
        Ok(match fields.take::<String>("kind")?.as_str() {
            "stop" => Self::Stop,
            "tool-calls" => Self::ToolCalls,
            "max-tokens" => Self::MaxTokens,
            "error" => Self::Error(fields.take("failure")?),
            "aborted" => Self::Aborted(fields.take("failure")?),
            kind => Self::Other(fields.other(kind)),
        })
    }
}

impl Object for Failure {
    fn write_fields(&self, out: &mut Writer) {
        out.field("message", &self.message).field("code", &self.code).optional("status", &self.status);
        out.optional("providerRetryAfterMs", &self.retry_after_ms).optional("requestId", &self.request_id);
        out.extra(self.extra.as_deref());
    }

    fn read_fields(fields: &mut Fields) -> Parsed<Self> {
        // A delay with a fraction stays in `extra`.
        let has_fraction =
            fields.get("providerRetryAfterMs").and_then(Node::number).is_some_and(|delay| delay.is_f64());
        Ok(Self {
            message: fields.take("message")?,
            code: fields.take("code")?,
            status: fields.optional("status")?,
            retry_after_ms: if has_fraction { None } else { fields.optional("providerRetryAfterMs")? },
            request_id: fields.optional("requestId")?,
            extra: fields.extra(),
        })
    }
}

impl Object for Usage {
    fn write_fields(&self, out: &mut Writer) {
        out.field("inputTokens", &self.input_tokens).field("outputTokens", &self.output_tokens);
        out.optional("cacheReadTokens", &self.cache_read_tokens).optional("cacheWriteTokens", &self.cache_write_tokens);
        out.optional("reasoningTokens", &self.reasoning_tokens).extra(self.extra.as_deref());
    }

    fn read_fields(fields: &mut Fields) -> Parsed<Self> {
        Ok(Self {
            input_tokens: fields.take("inputTokens")?,
            output_tokens: fields.take("outputTokens")?,
            cache_read_tokens: fields.optional("cacheReadTokens")?,
            cache_write_tokens: fields.optional("cacheWriteTokens")?,
            reasoning_tokens: fields.optional("reasoningTokens")?,
            extra: fields.extra(),
        })
    }
}

impl Object for CallConfig {
    fn write_fields(&self, out: &mut Writer) {
        out.field("provider", &self.provider).field("model", &self.model);
        out.optional("reasoningEffort", &self.reasoning_effort).optional("temperature", &self.temperature);
        out.optional("maxTokens", &self.max_tokens).unless_empty("stop", &self.stop).extra(self.extra.as_deref());
    }

    fn read_fields(fields: &mut Fields) -> Parsed<Self> {
        Ok(Self {
            provider: fields.take("provider")?,
            model: fields.take("model")?,
            reasoning_effort: fields.optional("reasoningEffort")?,
            temperature: fields.optional("temperature")?,
            max_tokens: fields.optional("maxTokens")?,
            stop: fields.or_default("stop")?,
            extra: fields.extra(),
        })
    }
}
