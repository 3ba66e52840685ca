//! Builds the body of a request.

#[cfg(test)]
mod tests;

use crate::{Dialect, INLINE_REASONING, PLAIN_REASONING_FIELD};
use dsh_llm_wire::Encoding;
use dsh_llm_wire::request::{Call, Json, Reasoning, Transcript, block_text, is_plain_id};
use dsh_sdk::llm::{Block, Message, ModelSource, Request, Role, Source, ToolSchema};
use serde_json::Value;

/// OpenAI accepts no call id that is longer than this.
const MAX_ID_BYTES: usize = 40;

#[derive(Clone)]
pub struct Messages {
    provider: String,
    dialect: Dialect,
}

impl Messages {
    pub(crate) fn new(provider: &str, dialect: Dialect) -> Self {
        Self { provider: provider.into(), dialect }
    }

    /// Returns the reply's source if this provider made the reply.
    fn own_source<'a>(&self, reply: &'a Message) -> Option<&'a ModelSource> {
        match &reply.source {
            Source::Model(model) if model.provider == self.provider => Some(model),
            _ => None,
        }
    }

    fn reasoning_field(&self, reply: &Message) -> Option<&'static str> {
        if self.dialect.replays_any_reasoning {
            return Some("reasoning_content");
        }
        let is_plain = self.own_source(reply)?.replay_state.as_deref() == Some(PLAIN_REASONING_FIELD);
        Some(if is_plain { "reasoning" } else { "reasoning_content" })
    }
}

impl Encoding for Messages {
    const PATH: &'static str = "/chat/completions";

    /// Further fields of the body.
    type Options = [(&'static str, Value)];

    /// Some models read meaning into the ids that they made, so those ids are sent back unchanged.
    fn call_id<'a>(&self, logged: &'a str, from: &Message) -> Option<&'a str> {
        (self.own_source(from).is_some() || is_plain_id(logged, MAX_ID_BYTES)).then_some(logged)
    }

    fn text(&mut self, out: &mut Json, role: Role, text: &str) {
        open_message(out, if role == Role::System { self.dialect.system_role } else { "user" }, text).raw("},");
    }

    fn image(&mut self, out: &mut Json, media_type: &str, data: &str) {
        out.raw(r#"{"role":"user","content":[{"type":"image_url","image_url":{"url":"#);
        out.value(&format!("data:{media_type};base64,{data}")).raw("}}]},");
    }

    fn reply(&mut self, out: &mut Json, message: &Message, calls: &[Call], _: Reasoning) {
        let reasoning = message.content.iter().map(|block| if let Block::Reasoning(text) = block { text } else { "" });
        let (mut reasoning, mut text): (String, String) =
            (reasoning.collect(), message.content.iter().map(block_text).collect());
        if self.own_source(message).is_some_and(|source| source.replay_state.as_deref() == Some(INLINE_REASONING)) {
            text = format!("<think>{}</think>\n\n{text}", std::mem::take(&mut reasoning));
        }
        open_message(out, "assistant", &text);
        if let Some(field) = self.reasoning_field(message)
            && (self.dialect.sends_empty_reasoning || !reasoning.is_empty())
        {
            out.field(field, &reasoning);
        }
        if !calls.is_empty() {
            out.raw(r#","tool_calls":["#);
            for call in calls {
                out.raw(r#"{"id":"#).value(&call.id).raw(r#","type":"function","function":{"name":"#).value(&call.name);
                out.field("arguments", &call.arguments).raw("}},");
            }
            out.end_list();
        }
        out.raw("},");
    }

    fn result(&mut self, out: &mut Json, call: &Call, text: &str, _: bool) {
        let name = self.dialect.names_results.then_some(&call.name);
        open_message(out, "tool", text).field("tool_call_id", &call.id).optional("name", name).raw("},");
    }

    fn tool(out: &mut Json, tool: &ToolSchema) {
        out.raw(r#"{"type":"function","function":{"name":"#).value(&tool.name);
        out.field("description", &tool.description).raw(r#","parameters":"#).raw(tool.parameters.get()).raw("}},");
    }

    fn body(transcript: &Transcript<Self>, request: &Request, fields: &Self::Options, out: &mut Json) {
        let Request { config, system, .. } = request;
        let dialect = transcript.encoding().dialect;
        out.raw(r#"{"model":"#).value(&config.model).raw(r#","messages":["#);
        if let Some(system) = system.as_ref().filter(|text| !text.is_empty()) {
            open_message(out, dialect.system_role, system).raw("},");
        }
        transcript.write(out);
        out.end_list().raw(r#","stream":true"#);
        if dialect.asks_for_usage {
            out.raw(r#","stream_options":{"include_usage":true}"#);
        }
        for (name, value) in fields {
            out.field(name, value);
        }
        out.raw(transcript.tools.field());
        out.optional("temperature", config.temperature.filter(|temperature| temperature.is_finite()));
        out.optional(dialect.max_tokens_field, config.max_tokens);
        out.optional("stop", Some(&config.stop).filter(|stop| !stop.is_empty())).raw("}");
    }
}

/// Writes a message without its closing brace, so that more fields can follow.
fn open_message<'a>(out: &'a mut Json, role: &str, content: &str) -> &'a mut Json {
    out.raw(r#"{"role":"#).value(role).field("content", content)
}
