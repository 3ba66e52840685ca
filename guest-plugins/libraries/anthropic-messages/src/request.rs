//! The body of a request. Roles alternate, starting and ending with the user's, and no text is blank.

use crate::{Caching, Options, Thinking};
use dsh_llm_wire::Encoding;
use dsh_llm_wire::replay::{Origin, Seal};
use dsh_llm_wire::request::{Call, Json, Reasoning, Transcript, block_text, is_plain_id};
use dsh_sdk::llm::{Block, Message, Request, Role, ToolSchema};
use serde_json::json;

const MAX_ID_BYTES: usize = 64;
/// The least that thinking may be given, and the least that it leaves for the answer.
const MIN_BUDGET: u64 = 1024;
/// What follows the fields of a message's last block.
const MESSAGE_END: &str = "}]},";
/// Stands where the protocol needs a message of the user's and the history has none.
const FILLER: &str = "(continue)";

#[derive(Clone)]
pub struct Messages {
    origin: Origin,
    takes_unsigned: bool,
    last_role: Option<Role>,
    /// Where the fields of the last block before the latest reply end: the previous request was cached up to there.
    previous_end: Option<usize>,
    /// The latest reply made calls, so the turn goes on.
    in_tool_use: bool,
    /// The first reply of this turn began with thinking.
    turn_thinks: bool,
}

impl Messages {
    pub(crate) fn new(origin: Origin, takes_unsigned: bool) -> Self {
        Self { origin, takes_unsigned, last_role: None, previous_end: None, in_tool_use: false, turn_thinks: false }
    }

    /// Adds a block to the last message if that has this role, and else to a new one.
    fn block(&mut self, out: &mut Json, role: Role, kind: &str, fields: impl FnOnce(&mut Json) -> &mut Json) {
        if role == Role::Assistant && self.last_role.is_none() {
            self.text(out, Role::User, FILLER);
        }
        if self.last_role == Some(role) {
            out.0.truncate(out.0.len() - MESSAGE_END.len());
            out.raw("},");
        } else if role == Role::Assistant {
            self.previous_end = Some(out.0.len() - MESSAGE_END.len());
            self.turn_thinks = if self.in_tool_use { self.turn_thinks } else { kind.ends_with("thinking") };
            self.in_tool_use = false;
            out.raw(r#"{"role":"assistant","content":["#);
        } else {
            out.raw(r#"{"role":"user","content":["#);
        }
        self.last_role = Some(role);
        self.in_tool_use |= kind == "tool_use";
        fields(out.raw(r#"{"type":"#).value(kind)).raw(MESSAGE_END);
    }

    fn thinking(&mut self, out: &mut Json, text: &str, seal: &Seal) {
        let signature = seal.thinking_signature.as_deref().unwrap_or_default();
        if seal.redacted {
            self.block(out, Role::Assistant, "redacted_thinking", |out| out.field("data", signature));
        } else if !signature.is_empty() || self.takes_unsigned && !text.is_empty() {
            self.block(out, Role::Assistant, "thinking", |out| {
                out.field("thinking", text).field("signature", signature)
            });
        }
    }

    /// Writes how to think, and says whether the model was asked to.
    fn ask_for_thinking(&self, out: &mut Json, thinking: &Thinking, max_tokens: u64) -> bool {
        match thinking {
            Thinking::Unsaid => false,
            Thinking::Disabled => {
                out.raw(r#","thinking":{"type":"disabled"}"#);
                false
            }
            Thinking::Adaptive(effort) => {
                out.raw(r#","thinking":{"type":"adaptive","display":"summarized"}"#);
                out.optional("output_config", effort.as_ref().map(|effort| json!({"effort": effort})));
                true
            }
            // The API refuses a budget in a turn that began without thinking, as one that another model began has.
            Thinking::Budget(_) if self.in_tool_use && !self.turn_thinks || max_tokens < 2 * MIN_BUDGET => false,
            Thinking::Budget(wanted) => {
                let budget = (*wanted).clamp(MIN_BUDGET, max_tokens - MIN_BUDGET);
                out.field("thinking", &json!({"type": "enabled", "budget_tokens": budget}));
                true
            }
        }
    }
}

impl Encoding for Messages {
    const PATH: &'static str = "/v1/messages";
    const KEY_HEADER: &'static str = "x-api-key";

    type Options = Options;

    fn call_id<'a>(&self, logged: &'a str, _: &Message) -> Option<&'a str> {
        is_plain_id(logged, MAX_ID_BYTES).then_some(logged)
    }

    /// Only the request has a system prompt, so a message in that role goes as the user's.
    fn text(&mut self, out: &mut Json, role: Role, text: &str) {
        if !text.trim().is_empty() {
            let role = if role == Role::Assistant { role } else { Role::User };
            self.block(out, role, "text", |out| out.field("text", text));
        }
    }

    fn image(&mut self, out: &mut Json, media_type: &str, data: &str) {
        let source = json!({"type": "base64", "media_type": media_type, "data": data});
        self.block(out, Role::User, "image", |out| out.field("source", &source));
    }

    fn reply(&mut self, out: &mut Json, message: &Message, calls: &[Call], reasoning: Reasoning) {
        // Thinking may not end a message, as it does in a reply that reached its limit.
        let is_said = |block: &Block| matches!(block, Block::ToolCall(_)) || !block_text(block).trim().is_empty();
        let Some(last) = message.content.iter().rposition(is_said) else { return };
        let seals = self.origin.seals(message).filter(|_| reasoning == Reasoning::Replayed);
        let mut calls = calls.iter();
        for (at, block) in message.content[..=last].iter().enumerate() {
            match block {
                Block::Reasoning(text) => seals.iter().for_each(|seals| self.thinking(out, text, &seals[at])),
                Block::ToolCall(_) if let Some(Call { id, name, arguments, .. }) = calls.next() => {
                    self.block(out, Role::Assistant, "tool_use", |out| {
                        out.field("id", id).field("name", name).raw(r#","input":"#).raw(arguments)
                    });
                }
                other => self.text(out, Role::Assistant, &block_text(other)),
            }
        }
    }

    fn result(&mut self, out: &mut Json, call: &Call, text: &str, is_error: bool) {
        self.block(out, Role::User, "tool_result", |out| {
            out.field("tool_use_id", &call.id).field("content", text).optional("is_error", is_error.then_some(true))
        });
    }

    fn tool(out: &mut Json, tool: &ToolSchema) {
        out.raw(r#"{"name":"#).value(&tool.name).field("description", &tool.description);
        out.raw(r#","input_schema":"#).raw(tool.parameters.get()).raw("},");
    }

    fn body(transcript: &Transcript<Self>, request: &Request, options: &Options, out: &mut Json) {
        let Request { config, system, .. } = request;
        let breakpoint = match options.caching {
            Caching::Off => "",
            Caching::FiveMinutes => r#","cache_control":{"type":"ephemeral"}"#,
            Caching::OneHour => r#","cache_control":{"type":"ephemeral","ttl":"1h"}"#,
        };
        out.raw(r#"{"model":"#).value(&config.model);
        out.raw(transcript.tools.field());
        // The cache reads tools, then the system prompt, then messages, so this breakpoint covers the tools too.
        if let Some(system) = system.as_ref().filter(|text| !text.trim().is_empty()) {
            out.raw(r#","system":[{"type":"text","text":"#).value(system).raw(breakpoint).raw("}]");
        }

        let start = out.raw(r#","messages":["#).0.len();
        let mut messages = transcript.write(out);
        if messages.last_role != Some(Role::User) {
            messages.text(out, Role::User, FILLER);
        }
        // A breakpoint looks back only 20 blocks, which one step of parallel calls can exceed; hence the second.
        let ends = [Some(out.0.len() - MESSAGE_END.len()), messages.previous_end.map(|end| start + end)];
        ends.into_iter().flatten().for_each(|end| drop(out.0.splice(end..end, breakpoint.bytes())));
        out.end_list().raw(r#","stream":true"#);

        let max_tokens = config.max_tokens.unwrap_or(options.max_tokens);
        out.field("max_tokens", &max_tokens);
        if !messages.ask_for_thinking(out, &options.thinking, max_tokens) && options.takes_temperature {
            out.optional("temperature", config.temperature.filter(|temperature| temperature.is_finite()));
        }
        out.optional("stop_sequences", Some(&config.stop).filter(|stop| !stop.is_empty())).raw("}");
    }

    fn is_about_reasoning(refusal: &str) -> bool {
        refusal.contains("thinking") && ["signature", "block"].iter().any(|word| refusal.contains(word))
    }
}
