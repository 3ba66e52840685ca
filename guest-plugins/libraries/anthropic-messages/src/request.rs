//! Builds the body of a request. Roles must alternate, starting and ending with the user's, and no text may be blank.

use crate::{Caching, Options, Thinking};
use dsh_llm_wire::Encoding;
use dsh_llm_wire::replay::{BlockState, Origin};
use dsh_llm_wire::request::{Call, Json, Reasoning, block_text, is_plain_id};
use dsh_sdk::llm::{Block, Message, Request, Role, ToolSchema};
use serde_json::json;

const MAX_ID_BYTES: usize = 64;
/// The smallest thinking budget, and also the fewest tokens that a budget must leave for the answer.
const MIN_BUDGET: u64 = 1024;
/// What follows the fields of a message's last block.
const MESSAGE_END: &str = "}]},";
/// The text that is inserted where the protocol needs a user message and the history has none.
const FILLER: &str = "(continue)";

#[derive(Clone)]
pub struct Messages {
    origin: Origin,
    takes_unsigned: bool,
    last_role: Option<Role>,
    /// The offset at which the fields of the last block before the latest reply end. The previous request was cached up
    /// to that point.
    previous_end: Option<usize>,
    /// Whether the latest reply made tool calls, which means that the turn continues.
    in_tool_use: bool,
    /// Whether the first reply of this turn began with thinking.
    turn_has_thinking: bool,
}

impl Messages {
    pub(crate) fn new(origin: Origin, takes_unsigned: bool) -> Self {
        Self {
            origin,
            takes_unsigned,
            last_role: None,
            previous_end: None,
            in_tool_use: false,
            turn_has_thinking: false,
        }
    }

    /// Adds a block to the last message if that message has this role, and otherwise to a new message.
    fn block(&mut self, out: &mut Json, role: Role, kind: &str, fields: impl FnOnce(&mut Json) -> &mut Json) {
        if role == Role::Assistant && self.last_role.is_none() {
            self.text(out, Role::User, FILLER);
        }
        if self.last_role == Some(role) {
            out.truncate(out.end() - MESSAGE_END.len());
            out.raw("},");
        } else if role == Role::Assistant {
            self.previous_end = Some(out.end() - MESSAGE_END.len());
            self.turn_has_thinking = if self.in_tool_use { self.turn_has_thinking } else { kind.ends_with("thinking") };
            self.in_tool_use = false;
            out.raw(r#"{"role":"assistant","content":["#);
        } else {
            out.raw(r#"{"role":"user","content":["#);
        }
        self.last_role = Some(role);
        self.in_tool_use |= kind == "tool_use";
        fields(out.raw(r#"{"type":"#).value(kind)).raw(MESSAGE_END);
    }

    fn thinking(&mut self, out: &mut Json, text: &str, state: &BlockState) {
        let signature = state.thinking_signature.as_deref().unwrap_or_default();
        if state.redacted {
            self.block(out, Role::Assistant, "redacted_thinking", |out| out.field("data", signature));
        } else if !signature.is_empty() || self.takes_unsigned && !text.is_empty() {
            self.block(out, Role::Assistant, "thinking", |out| {
                out.field("thinking", text).field("signature", signature)
            });
        }
    }

    /// Writes the thinking settings, and returns whether they ask the model to think.
    fn write_thinking(&self, out: &mut Json, thinking: &Thinking, max_tokens: u64) -> bool {
        match thinking {
            Thinking::Unspecified => false,
            Thinking::Disabled => {
                out.raw(r#","thinking":{"type":"disabled"}"#);
                false
            }
            Thinking::Adaptive(effort) => {
                out.raw(r#","thinking":{"type":"adaptive","display":"summarized"}"#);
                out.optional("output_config", effort.as_ref().map(|effort| json!({"effort": effort})));
                true
            }
            // The API refuses a budget in a turn that began without thinking, such as a turn that another model began.
            Thinking::Budget(_) if self.in_tool_use && !self.turn_has_thinking || max_tokens < 2 * MIN_BUDGET => false,
            Thinking::Budget(wanted) => {
                let budget = (*wanted).clamp(MIN_BUDGET, max_tokens - MIN_BUDGET);
                out.field("thinking", &json!({"type": "enabled", "budget_tokens": budget}));
                true
            }
        }
    }
}

/// The field that asks the server to cache all up to the end of a block.
fn breakpoint(options: &Options) -> &'static str {
    match options.caching {
        Caching::Off => "",
        Caching::FiveMinutes => r#","cache_control":{"type":"ephemeral"}"#,
        Caching::OneHour => r#","cache_control":{"type":"ephemeral","ttl":"1h"}"#,
    }
}

impl Encoding for Messages {
    const PATH: &'static str = "/v1/messages";
    const KEY_HEADER: &'static str = "x-api-key";

    type Options = Options;

    fn call_id<'a>(&self, logged: &'a str, _: &Message) -> Option<&'a str> {
        is_plain_id(logged, MAX_ID_BYTES).then_some(logged)
    }

    /// The protocol has a system prompt but no system messages, so a system message is sent as a user message.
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
        // Trailing thinking is dropped, because the API refuses a message that ends with it. A reply that reached its
        // token limit can end that way.
        let is_output = |block: &Block| matches!(block, Block::ToolCall(_)) || !block_text(block).trim().is_empty();
        let Some(last) = message.content.iter().rposition(is_output) else { return };
        let states = self.origin.block_states(message).filter(|_| reasoning == Reasoning::Replayed);
        let mut calls = calls.iter();
        for (at, block) in message.content[..=last].iter().enumerate() {
            match block {
                Block::Reasoning(text) => states.iter().for_each(|states| self.thinking(out, text, &states[at])),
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

    fn head(&self, out: &mut Json, Request { config, system, .. }: &Request, options: &Options, tools: &[u8]) {
        let breakpoint = breakpoint(options);
        out.raw(r#"{"model":"#).value(&config.model).raw(tools);
        // The cache reads tools, then the system prompt, then messages, so this breakpoint covers the tools too.
        if let Some(system) = system.as_ref().filter(|text| !text.trim().is_empty()) {
            out.raw(r#","system":[{"type":"text","text":"#).value(system).raw(breakpoint).raw("}]");
        }
        out.raw(r#","messages":["#);
    }

    fn tail(mut self, out: &mut Json, start: usize, Request { config, .. }: &Request, options: &Options, _: &[u8]) {
        if self.last_role != Some(Role::User) {
            self.text(out, Role::User, FILLER);
        }
        // A breakpoint looks back only 20 blocks, which one step of parallel calls can exceed. So a second breakpoint
        // goes where the previous request ended.
        let ends = [Some(out.end() - MESSAGE_END.len()), self.previous_end.map(|end| start + end)];
        ends.into_iter().flatten().for_each(|end| out.insert(end, breakpoint(options)));
        out.end_list().raw(r#","stream":true"#);

        let max_tokens = config.max_tokens.unwrap_or(options.max_tokens);
        out.field("max_tokens", &max_tokens);
        if !self.write_thinking(out, &options.thinking, max_tokens) && options.takes_temperature {
            out.optional("temperature", config.temperature.filter(|temperature| temperature.is_finite()));
        }
        out.optional("stop_sequences", Some(&config.stop).filter(|stop| !stop.is_empty())).raw("}");
    }

    fn settled(&self, _: usize) -> usize {
        self.previous_end.unwrap_or(0)
    }

    fn is_reasoning_error(message: &str) -> bool {
        message.contains("thinking") && ["signature", "block"].iter().any(|word| message.contains(word))
    }
}
