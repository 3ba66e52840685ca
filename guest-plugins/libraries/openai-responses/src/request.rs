//! Builds the body of a request.

use crate::Options;
use dsh_llm_wire::Encoding;
use dsh_llm_wire::replay::{BlockState, Origin};
use dsh_llm_wire::request::{Call, Json, Reasoning, block_text, is_plain_id};
use dsh_sdk::llm::{Block, Message, Request, Role, ToolSchema};
use dsh_sdk::text;
use serde_json::{Value, json};

const MAX_ID_BYTES: usize = 64;
const MIN_OUTPUT_TOKENS: u64 = 16;

#[derive(Clone)]
pub struct Input {
    origin: Origin,
    system_role: &'static str,
}

impl Input {
    pub(crate) fn new(origin: Origin, system_role: &'static str) -> Self {
        Self { origin, system_role }
    }
}

impl Encoding for Input {
    const PATH: &'static str = "/responses";

    type Options = Options;

    /// The reference logs a call's two ids as one, joined by `|`.
    fn call_id<'a>(&self, logged: &'a str, _: &Message) -> Option<&'a str> {
        logged.split('|').next().filter(|id| is_plain_id(id, MAX_ID_BYTES))
    }

    fn text(&mut self, out: &mut Json, role: Role, text: &str) {
        let role = if role == Role::System { self.system_role } else { "user" };
        out.raw(r#"{"type":"message","role":"#).value(role);
        out.raw(r#","content":[{"type":"input_text","text":"#).value(text).raw("}]},");
    }

    fn image(&mut self, out: &mut Json, media_type: &str, data: &str) {
        out.raw(r#"{"type":"message","role":"user","content":[{"type":"input_image","detail":"auto","image_url":"#);
        out.value(&format!("data:{media_type};base64,{data}")).raw("}]},");
    }

    /// The server knows by their ids which items followed a reasoning item, and refuses either without the other. So a
    /// reply is sent back with all of its reasoning and ids, or with none.
    fn reply(&mut self, out: &mut Json, message: &Message, calls: &[Call], reasoning: Reasoning) {
        let is_output = |block: &Block| matches!(block, Block::ToolCall(_)) || !block_text(block).is_empty();
        let Some(last) = message.content.iter().rposition(is_output) else { return };
        let blocks = &message.content[..=last];
        let block_states = self.origin.block_states(message);
        let is_trusted = block_states.is_some() && reasoning == Reasoning::Replayed;
        let block_states = block_states.unwrap_or_else(|| vec![BlockState::default(); blocks.len()]);
        let reasoning_items =
            blocks.iter().zip(&block_states).filter(|(block, _)| matches!(block, Block::Reasoning(_)));
        let reasoning_items: Option<Vec<_>> = reasoning_items.map(|(_, state)| reasoning_item(state)).collect();
        let reasoning_items = reasoning_items.filter(|_| is_trusted);
        let has_ids = reasoning_items.is_some();

        let (mut reasoning_items, mut calls) = (reasoning_items.into_iter().flatten(), calls.iter());
        for (block, state) in blocks.iter().zip(&block_states) {
            match block {
                Block::Reasoning(_) => reasoning_items.next().iter().for_each(|item| _ = out.value(item).raw(",")),
                Block::ToolCall(logged) if let Some(call) = calls.next() => {
                    let id = state.item_id.as_deref().or(logged.id.split_once('|').map(|(_, id)| id));
                    out.raw(r#"{"type":"function_call""#).optional("id", id.filter(|_| has_ids));
                    out.field("call_id", &call.id).field("name", &call.name);
                    out.field("arguments", &call.arguments).raw("},");
                }
                other if is_output(other) => write_answer(out, &block_text(other), state, has_ids),
                _ => {}
            }
        }
    }

    fn result(&mut self, out: &mut Json, call: &Call, text: &str, _: bool) {
        out.raw(r#"{"type":"function_call_output","call_id":"#).value(&call.id).field("output", text).raw("},");
    }

    fn tool(out: &mut Json, tool: &ToolSchema) {
        out.raw(r#"{"type":"function","name":"#).value(&tool.name).field("description", &tool.description);
        // Strict is the default here, and would make every parameter required.
        out.raw(r#","parameters":"#).raw(tool.parameters.get()).raw(r#","strict":false},"#);
    }

    fn head(&self, out: &mut Json, Request { config, system, .. }: &Request, _: &Options, _: &[u8]) {
        out.raw(r#"{"model":"#).value(&config.model);
        out.optional("instructions", system.as_ref().filter(|text| !text.is_empty())).raw(r#","input":["#);
    }

    fn tail(
        self,
        out: &mut Json,
        _: usize,
        Request { config, session, .. }: &Request,
        options: &Options,
        tools: &[u8],
    ) {
        out.end_list().raw(r#","stream":true,"store":false"#);
        out.raw(tools);
        let effort = options.effort.as_deref().filter(|_| options.is_reasoning_model);
        if options.is_reasoning_model {
            out.raw(r#","include":["reasoning.encrypted_content"]"#);
        }
        match effort {
            Some("none") => out.raw(r#","reasoning":{"effort":"none"}"#),
            effort => out.optional("reasoning", effort.map(|effort| json!({"effort": effort, "summary": "auto"}))),
        };
        // Reasoning models refuse a temperature.
        if !options.is_reasoning_model || effort == Some("none") {
            out.optional("temperature", config.temperature.filter(|temperature| temperature.is_finite()));
        }
        out.optional("max_output_tokens", config.max_tokens.map(|limit| limit.max(MIN_OUTPUT_TOKENS)));
        let cache_key = session.as_ref().filter(|_| options.sends_cache_key).map(|id| text::head(id, MAX_ID_BYTES));
        out.optional("prompt_cache_key", cache_key);
        out.optional("prompt_cache_retention", options.extends_cache.then_some("24h")).raw("}");
    }

    fn settled(&self, written: usize) -> usize {
        written.saturating_sub(",".len())
    }

    fn is_reasoning_error(message: &str) -> bool {
        ["encrypted content", "encrypted_content", "'reasoning'", "'rs_"].iter().any(|sign| message.contains(sign))
    }
}

/// Only an item that holds its reasoning can be sent back, since the server stores nothing that it could look up.
fn reasoning_item(state: &BlockState) -> Option<Value> {
    let mut item: Value = serde_json::from_str(state.thinking_signature.as_ref()?).ok()?;
    let is_encrypted = item["encrypted_content"].as_str().is_some_and(|content| !content.is_empty());
    let holds_reasoning = is_encrypted || !item["content"][0].is_null();
    item.as_object_mut()?.retain(|key, value| key != "status" && !value.is_null());
    holds_reasoning.then_some(item)
}

fn write_answer(out: &mut Json, text: &str, state: &BlockState, has_ids: bool) {
    let signature: Value =
        state.text_signature.as_ref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    out.raw(r#"{"type":"message","role":"assistant""#).optional("phase", signature["phase"].as_str());
    match signature["id"].as_str().filter(|id| has_ids && !id.is_empty() && id.len() <= MAX_ID_BYTES) {
        Some(id) => {
            out.field("id", id).raw(r#","status":"completed","content":[{"type":"output_text","text":"#).value(text);
            out.raw(r#","annotations":[]}]},"#)
        }
        None => out.field("content", text).raw("},"),
    };
}
