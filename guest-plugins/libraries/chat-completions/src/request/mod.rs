//! Builds the body of a request.

#[cfg(test)]
mod tests;

use crate::Dialect;
use crate::replay::{ReasoningField, ReplayState};
use dsh_llm_wire::Encoding;
use dsh_llm_wire::request::{Call, Json, Reasoning, block_text, is_plain_id};
use dsh_sdk::llm::{Block, CallConfig, Message, ModelSource, Request, Role, Source, ToolSchema};
use serde_json::{Value, json};

/// OpenAI accepts no call id that is longer than this.
const MAX_ID_BYTES: usize = 40;
const SHORT_ID_BYTES: usize = 9;
/// Google takes this in place of the signature of a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";
/// The reply that is inserted where the server needs one and the history has none.
const FILLER: &str = "(The results are in.)";

#[derive(Clone)]
pub struct Messages {
    provider: String,
    model: String,
    dialect: Dialect,
    follows_result: bool,
    /// Where a cache breakpoint fits in the last message. Offsets count back from the end of that message.
    breakpoint: Option<Breakpoint>,
}

#[derive(Clone, Copy)]
enum Breakpoint {
    /// The content is a string, which must become a list.
    Around { start: usize, end: usize },
    /// The fields of the content's last part end here.
    At(usize),
}

impl Messages {
    pub(crate) fn new(call: &CallConfig, dialect: Dialect) -> Self {
        let (provider, model) = (call.provider.clone(), call.model.clone());
        Self { provider, model, dialect, follows_result: false, breakpoint: None }
    }

    /// Returns the reply's source if this provider made the reply.
    fn own_source<'a>(&self, reply: &'a Message) -> Option<&'a ModelSource> {
        match &reply.source {
            Source::Model(model) if model.provider == self.provider => Some(model),
            _ => None,
        }
    }

    /// Returns `None` for another provider's reply. Only the model that signed something can verify it.
    fn replay_state(&self, reply: &Message, reasoning: Reasoning) -> Option<ReplayState> {
        let source = self.own_source(reply)?;
        let state = source.replay_state.as_deref().and_then(|state| serde_json::from_str(state).ok());
        let state: ReplayState = state.unwrap_or_default();
        let is_verifiable = source.model == self.model && reasoning == Reasoning::Replayed;
        Some(if is_verifiable { state } else { ReplayState { response: state.response, ..ReplayState::default() } })
    }

    fn reasoning_field(&self, state: Option<&ReplayState>) -> Option<ReasoningField> {
        match state.map(|state| state.response.reasoning_field) {
            _ if self.dialect.inlines_reasoning => Some(ReasoningField::Content),
            Some(ReasoningField::Content) => Some(ReasoningField::Content),
            _ if self.dialect.replays_any_reasoning => Some(ReasoningField::ReasoningContent),
            own => own,
        }
    }

    /// Writes a message whose content is `text`, followed by the fields that `rest` writes.
    fn input(&mut self, out: &mut Json, role: &str, text: &str, rest: impl FnOnce(&mut Json) -> &mut Json) {
        let start = out.raw(r#"{"role":"#).value(role).raw(r#","content":"#).end();
        let end = out.value(text).end();
        let length = rest(out).raw("},").end();
        self.breakpoint = (!text.is_empty()).then_some(Breakpoint::Around { start: length - start, end: length - end });
    }

    fn end_results(&mut self, out: &mut Json) {
        if std::mem::take(&mut self.follows_result) && self.dialect.needs_reply_after_results {
            out.raw(r#"{"role":"assistant""#).field("content", FILLER).raw("},");
        }
    }

    /// Asks the server to cache all up to the end of the message that was written last.
    fn mark_for_cache(&self, out: &mut Json) {
        let Some((control, breakpoint)) = self.dialect.cache_control.zip(self.breakpoint) else { return };
        let (length, mark) = (out.end(), format!(r#","cache_control":{control}"#));
        let mut insert = |back: usize, text: &str| out.insert(length - back, text);
        match breakpoint {
            Breakpoint::At(end) => insert(end, &mark),
            Breakpoint::Around { start, end } => {
                insert(end, &(mark + "}]"));
                insert(start, r#"[{"type":"text","text":"#);
            }
        }
    }

    fn write_calls(&self, out: &mut Json, message: &Message, calls: &[Call], state: &ReplayState) {
        let unsigned = json!({"google": {"thought_signature": NO_SIGNATURE}});
        out.raw(r#","tool_calls":["#);
        for (at, (call, logged)) in calls.iter().zip(message.tool_calls()).enumerate() {
            out.raw(r#"{"id":"#).value(&call.id).raw(r#","type":"function","function":{"name":"#).value(&call.name);
            out.field("arguments", &call.arguments).raw("}");
            let stand_in = (at == 0 && self.dialect.needs_signatures).then_some(&unsigned);
            out.optional("extra_content", state.extra_content.get(&logged.id).or(stand_in)).raw("},");
        }
        out.end_list();
    }
}

impl Encoding for Messages {
    const PATH: &'static str = "/chat/completions";

    /// Further fields of the body.
    type Options = [(&'static str, Value)];

    /// Some models read meaning into the ids that they made, so those ids are sent back unchanged.
    fn call_id<'a>(&self, logged: &'a str, from: &Message) -> Option<&'a str> {
        let is_accepted = match self.dialect.needs_short_ids {
            true => logged.len() == SHORT_ID_BYTES && logged.bytes().all(|byte| byte.is_ascii_alphanumeric()),
            false => self.own_source(from).is_some() || is_plain_id(logged, MAX_ID_BYTES),
        };
        is_accepted.then_some(logged)
    }

    fn make_id(&self, number: usize) -> String {
        if self.dialect.needs_short_ids { format!("dsh{number:06}") } else { format!("call_dsh{number}") }
    }

    fn text(&mut self, out: &mut Json, role: Role, text: &str) {
        self.end_results(out);
        self.input(out, if role == Role::System { self.dialect.system_role } else { "user" }, text, |out| out);
    }

    fn image(&mut self, out: &mut Json, media_type: &str, data: &str) {
        const END: &str = "}]},";
        self.end_results(out);
        out.raw(r#"{"role":"user","content":[{"type":"image_url","image_url":{"url":"#);
        out.value(&format!("data:{media_type};base64,{data}")).raw("}").raw(END);
        self.breakpoint = Some(Breakpoint::At(END.len()));
    }

    fn reply(&mut self, out: &mut Json, message: &Message, calls: &[Call], signed: Reasoning) {
        (self.follows_result, self.breakpoint) = (false, None);
        let reasoning = message.content.iter().map(|block| if let Block::Reasoning(text) = block { text } else { "" });
        let (reasoning, text): (String, String) =
            (reasoning.collect(), message.content.iter().map(block_text).collect());
        let state = self.replay_state(message, signed);
        let (field, state) = (self.reasoning_field(state.as_ref()), state.unwrap_or_default());
        out.raw(r#"{"role":"assistant""#);
        match field.filter(|_| !reasoning.is_empty()) {
            Some(ReasoningField::Content) => out.field("content", &format!("<think>{reasoning}</think>\n\n{text}")),
            Some(ReasoningField::ContentList) => {
                let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": reasoning}]});
                let said = (!text.is_empty()).then(|| json!({"type": "text", "text": text}));
                out.field("content", &Vec::from_iter([thinking].into_iter().chain(said)))
            }
            Some(ReasoningField::ReasoningContent) => {
                out.field("content", &text).field("reasoning_content", &reasoning)
            }
            // The details hold the same text.
            Some(ReasoningField::Reasoning) if state.reasoning_details.is_empty() => {
                out.field("content", &text).field("reasoning", &reasoning)
            }
            Some(ReasoningField::Reasoning) | None => out.field("content", &text),
        };
        let has_field = field == Some(ReasoningField::ReasoningContent) && !reasoning.is_empty();
        out.optional("reasoning_content", (self.dialect.sends_empty_reasoning && !has_field).then_some(""));
        out.optional("reasoning_details", Some(&state.reasoning_details).filter(|details| !details.is_empty()));
        out.optional("extra_content", state.extra_content.get(""));
        if !calls.is_empty() {
            self.write_calls(out, message, calls, &state);
        }
        out.raw("},");
    }

    fn result(&mut self, out: &mut Json, call: &Call, text: &str, _: bool) {
        let name = self.dialect.names_results.then_some(&call.name);
        self.input(out, "tool", text, |out| out.field("tool_call_id", &call.id).optional("name", name));
        self.follows_result = true;
    }

    fn tool(out: &mut Json, tool: &ToolSchema) {
        out.raw(r#"{"type":"function","function":{"name":"#).value(&tool.name);
        out.field("description", &tool.description).raw(r#","parameters":"#).raw(tool.parameters.get()).raw("}},");
    }

    fn head(&self, out: &mut Json, Request { config, system, .. }: &Request, _: &Self::Options, _: &[u8]) {
        out.raw(r#"{"model":"#).value(&config.model).raw(r#","messages":["#);
        if let Some(system) = system.as_ref().filter(|text| !text.is_empty()) {
            let mut head = self.clone();
            head.input(out, self.dialect.system_role, system, |out| out);
            head.mark_for_cache(out);
        }
    }

    fn tail(self, out: &mut Json, _: usize, Request { config, .. }: &Request, fields: &Self::Options, tools: &[u8]) {
        let dialect = self.dialect;
        self.mark_for_cache(out);
        out.end_list().raw(r#","stream":true"#);
        if dialect.asks_for_usage {
            out.raw(r#","stream_options":{"include_usage":true}"#);
        }
        for (name, value) in fields {
            out.field(name, value);
        }
        out.raw(tools);
        out.optional("temperature", config.temperature.filter(|temperature| temperature.is_finite()));
        out.optional(dialect.max_tokens_field, config.max_tokens);
        out.optional("stop", Some(&config.stop).filter(|stop| !stop.is_empty())).raw("}");
    }

    fn settled(&self, written: usize) -> usize {
        match self.breakpoint {
            Some(Breakpoint::Around { start: back, .. } | Breakpoint::At(back)) => written - back,
            None => written.saturating_sub(",".len()),
        }
    }

    fn is_reasoning_error(message: &str) -> bool {
        ["signature", "reasoning_details", "encrypted"].iter().any(|word| message.contains(word))
    }
}
