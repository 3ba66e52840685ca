//! Messages as strict servers want them, whatever the history holds: every call has its own id and exactly one
//! result, straight after it. What is written never changes, so a server's prefix cache keeps working.

use super::Json;
use crate::{Dialect, PLAIN_REASONING_FIELD};
use dsh_sdk::llm::{Block, Content, Image, Message, Role, Source, ToolCallBlock, ToolResultBlock};
use serde_json::{Map, Value, json};
use std::borrow::Cow;
use std::collections::BTreeSet;

const NO_RESULT: &str = "Error: no result was recorded, so this call may or may not have run.";

#[derive(Clone)]
pub struct Transcript {
    provider: String,
    dialect: Dialect,
    count: u32,
    written: Json,
    used_ids: BTreeSet<String>,
    unanswered: Vec<Call>,
    /// Messages that came between a call and its result.
    held_back: Json,
}

#[derive(Clone)]
struct Call {
    logged_id: String,
    id: String,
    name: String,
}

impl Transcript {
    pub fn new(provider: &str, dialect: Dialect) -> Self {
        Self {
            provider: provider.into(),
            dialect,
            count: 0,
            written: Json::default(),
            used_ids: BTreeSet::new(),
            unanswered: Vec::new(),
            held_back: Json::default(),
        }
    }

    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// How many messages were pushed.
    pub fn count(&self) -> u32 {
        self.count
    }

    pub fn size(&self) -> usize {
        self.written.0.len() + self.held_back.0.len()
    }

    pub fn push(&mut self, message: &Message) {
        self.count += 1;
        let text: String = message.content.iter().map(block_text).collect();
        let results = message.content.iter().filter_map(|block| match block {
            Block::ToolResult(result) => Some(result),
            _ => None,
        });
        let answered = results.map(|result| self.push_result(result)).count();
        match message.role {
            Role::Assistant => self.push_reply(message, &text),
            _ if answered > 0 && text.is_empty() => {}
            Role::User => self.push_text("user", &text),
            Role::System => self.push_text(self.dialect.system_role, &text),
        }
    }

    /// Every message so far, and a stand-in for each result that is still missing.
    pub fn write(&self, out: &mut Json) {
        out.raw(&self.written.0);
        self.unanswered.iter().for_each(|call| call.write_result(out, NO_RESULT, self.dialect));
        out.raw(&self.held_back.0);
    }

    fn push_text(&mut self, role: &str, text: &str) {
        let out = if self.unanswered.is_empty() { &mut self.written } else { &mut self.held_back };
        out.message(role, text).raw("},");
    }

    fn push_result(&mut self, result: &ToolResultBlock) {
        let text: String = result.content.iter().map(content_text).collect();
        let text = if text.is_empty() { "(no output)" } else { &text };
        let Some(found) = self.unanswered.iter().position(|call| call.logged_id == result.call_id) else {
            return self.push_text("user", &format!("[Output of an earlier tool call, {}]\n{text}", result.call_id));
        };
        self.unanswered.remove(found).write_result(&mut self.written, text, self.dialect);
        if self.unanswered.is_empty() {
            self.end_results();
        }
    }

    fn end_results(&mut self) {
        self.unanswered.drain(..).for_each(|call| call.write_result(&mut self.written, NO_RESULT, self.dialect));
        self.written.0.append(&mut self.held_back.0);
    }

    fn push_reply(&mut self, message: &Message, text: &str) {
        self.end_results();
        self.written.message("assistant", text);
        let reasoning = message.content.iter().map(|block| if let Block::Reasoning(text) = block { text } else { "" });
        let reasoning: String = reasoning.collect();
        if let Some(field) = self.reasoning_field(&message.source)
            && (self.dialect.sends_empty_reasoning || !reasoning.is_empty())
        {
            self.written.field(field, &reasoning);
        }
        if message.tool_calls().next().is_some() {
            self.written.raw(r#","tool_calls":["#);
            message.tool_calls().for_each(|call| self.push_call(call));
            self.written.end_list();
        }
        self.written.raw("},");
    }

    fn reasoning_field(&self, source: &Source) -> Option<&'static str> {
        match source {
            _ if self.dialect.replays_any_reasoning => Some("reasoning_content"),
            Source::Model(model) if model.provider == self.provider => {
                let is_plain = model.replay_state.as_deref() == Some(PLAIN_REASONING_FIELD);
                Some(if is_plain { "reasoning" } else { "reasoning_content" })
            }
            _ => None,
        }
    }

    fn push_call(&mut self, call: &ToolCallBlock) {
        let (id, name) = (self.unused_id(&call.id), acceptable_name(&call.name));
        self.written.raw(r#"{"id":"#).value(&id).raw(r#","type":"function","function":{"name":"#).value(&name);
        self.written.field("arguments", &acceptable_arguments(&call.arguments)).raw("}},");
        self.unanswered.push(Call { logged_id: call.id.clone(), id, name });
    }

    /// Depends on earlier messages alone, so it is the same in every request.
    fn unused_id(&mut self, wanted: &str) -> String {
        let (mut id, mut number) = (wanted.to_owned(), self.used_ids.len());
        while id.is_empty() || !self.used_ids.insert(id.clone()) {
            id = format!("call_dsh{number}");
            number += 1;
        }
        id
    }
}

impl Call {
    fn write_result(&self, out: &mut Json, text: &str, dialect: Dialect) {
        out.message("tool", text).field("tool_call_id", &self.id);
        if dialect.names_results {
            out.field("name", &self.name);
        }
        out.raw("},");
    }
}

fn acceptable_name(name: &str) -> String {
    if name.is_empty() { "unnamed".into() } else { name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_") }
}

/// Many servers parse earlier arguments, and would refuse the conversation for good over one bad call.
fn acceptable_arguments(arguments: &str) -> Cow<'_, str> {
    match serde_json::from_str::<Map<String, Value>>(arguments) {
        Ok(_) => arguments.into(),
        Err(_) if arguments.trim().is_empty() => "{}".into(),
        Err(_) => json!({"invalid_arguments": arguments}).to_string().into(),
    }
}

fn block_text(block: &Block) -> Cow<'_, str> {
    match block {
        Block::Text(text) => text.into(),
        Block::Image(image) => image_placeholder(image).into(),
        Block::Other(other) => placeholder(&other.kind).into(),
        Block::Reasoning(_) | Block::ToolCall(_) | Block::ToolResult(_) => "".into(),
    }
}

fn content_text(content: &Content) -> Cow<'_, str> {
    match content {
        Content::Text(text) => text.into(),
        Content::Image(image) => image_placeholder(image).into(),
        Content::Other(other) => placeholder(&other.kind).into(),
    }
}

fn image_placeholder(image: &Image) -> String {
    let name = image.name.as_ref().unwrap_or(&image.media_type);
    placeholder(&format!("image {name}, {}x{}", image.width, image.height))
}

fn placeholder(what: &str) -> String {
    format!("[Not shown, since only text is sent to this model: {what}]")
}
