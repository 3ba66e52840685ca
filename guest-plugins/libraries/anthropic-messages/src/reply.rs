//! Turns the events of a response into chunks. Events and blocks of unknown types are ignored, as the API asks.

use dsh_llm_wire::replay::Origin;
use dsh_llm_wire::reply::{Items, Kind, Output, Text};
use dsh_llm_wire::{EventParser, failure};
use dsh_sdk::llm::{Failure, FinishReason, Usage};
use dsh_sdk::text;
use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    r#type: Text<'a>,
    index: Option<u64>,
    delta: Option<Delta<'a>>,
    content_block: Value,
    message: Value,
    usage: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Delta<'a> {
    text: Text<'a>,
    thinking: Text<'a>,
    signature: Text<'a>,
    partial_json: Text<'a>,
    stop_reason: Text<'a>,
    stop_details: Value,
}

pub struct Events {
    items: Items,
    stop_reason: String,
    /// Why the model refused, if it did.
    explanation: String,
    /// The `input` that the latest call started with. Anthropic sends `{}`, and some other servers send the complete
    /// arguments.
    input: Value,
}

impl Events {
    pub fn new(origin: Origin, salt: u32) -> Self {
        Self {
            items: Items::new(origin, salt),
            stop_reason: String::new(),
            explanation: String::new(),
            input: Value::Null,
        }
    }

    fn start_message(&mut self, message: &Value) -> Result<(), Failure> {
        self.update_usage(&message["usage"]);
        self.stop_reason = string(&message["stop_reason"]).into();
        self.explanation = string(&message["stop_details"]["explanation"]).into();
        for block in message["content"].as_array().into_iter().flatten() {
            self.start_block(None, block)?;
            self.stop_block(None)?;
        }
        Ok(())
    }

    fn start_block(&mut self, index: Option<u64>, block: &Value) -> Result<(), Failure> {
        match string(&block["type"]) {
            "text" => {
                let at = self.items.start(Kind::Text, index)?;
                self.items.push(at, string(&block["text"]).as_bytes())
            }
            "thinking" => {
                let at = self.items.start(Kind::Reasoning, index)?;
                self.items.push(at, string(&block["thinking"]).as_bytes())?;
                self.append_signature(at, string(&block["signature"]))
            }
            "redacted_thinking" => {
                let at = self.items.start(Kind::Reasoning, index)?;
                self.items.all[at].state.redacted = true;
                self.append_signature(at, string(&block["data"]))
            }
            "tool_use" => {
                self.input = block["input"].clone();
                self.items.start_call(index, string(&block["id"]), string(&block["name"])).map(drop)
            }
            _ => Ok(()),
        }
    }

    fn extend_block(&mut self, index: Option<u64>, delta: &Delta) -> Result<(), Failure> {
        for (kind, text) in [(Kind::Text, &delta.text.0), (Kind::Reasoning, &delta.thinking.0)] {
            if !text.is_empty() {
                let at = self.items.find_or_start(kind, index)?;
                self.items.push(at, text)?;
            }
        }
        if let Some(at) = self.items.find(Kind::Reasoning, index).filter(|_| !delta.signature.0.is_empty()) {
            self.append_signature(at, &String::from_utf8_lossy(&delta.signature.0))?;
        }
        match self.items.find(Kind::Call, index).filter(|_| !delta.partial_json.0.is_empty()) {
            Some(at) => self.items.push(at, &delta.partial_json.0),
            None => Ok(()),
        }
    }

    fn stop_block(&mut self, index: Option<u64>) -> Result<(), Failure> {
        let Some(at) = self.items.all.iter().rposition(|item| item.matches_index(index)) else { return Ok(()) };
        let is_latest = at + 1 == self.items.all.len();
        let item = &mut self.items.all[at];
        item.closed = true;
        if is_latest && item.kind == Kind::Call && item.content.text.is_empty() && self.input.is_object() {
            return self.items.push(at, self.input.take().to_string().as_bytes());
        }
        Ok(())
    }

    fn append_signature(&mut self, at: usize, part: &str) -> Result<(), Failure> {
        self.items.all[at].state.thinking_signature.get_or_insert_default().push_str(part);
        self.items.add_size(part.len())
    }

    /// Updates the usage. Each count is a running total, and a later event may leave some out.
    fn update_usage(&mut self, wire: &Value) {
        if !wire.is_object() {
            return;
        }
        let before = self.items.usage.as_ref();
        let latest = |count: &Value, earlier: fn(&Usage) -> Option<u64>| count.as_u64().max(before.and_then(earlier));
        self.items.usage = Some(Usage {
            input_tokens: wire["input_tokens"]
                .as_u64()
                .filter(|n| *n > 0)
                .or(before.map(|u| u.input_tokens))
                .unwrap_or(0),
            output_tokens: latest(&wire["output_tokens"], |usage| Some(usage.output_tokens)).unwrap_or(0),
            cache_read_tokens: latest(&wire["cache_read_input_tokens"], |usage| usage.cache_read_tokens),
            cache_write_tokens: latest(&wire["cache_creation_input_tokens"], |usage| usage.cache_write_tokens),
            reasoning_tokens: latest(&wire["output_tokens_details"]["thinking_tokens"], |usage| usage.reasoning_tokens),
            extra: None,
        });
    }

    fn finish(&mut self) -> Result<(), Failure> {
        self.items.finish(match self.stop_reason.as_str() {
            "" | "end_turn" | "tool_use" | "stop_sequence" | "pause_turn" => Ok(FinishReason::Stop),
            "max_tokens" => Ok(FinishReason::MaxTokens),
            "refusal" if !self.explanation.is_empty() => {
                Err(Failure::new("REFUSAL", format!("the model refused: {}", text::head(&self.explanation, 2000))))
            }
            other => Err(failure::stopped_early(other)),
        })
    }
}

impl EventParser for Events {
    fn output(&mut self) -> &mut Output {
        &mut self.items.out
    }

    fn event(&mut self, name: &[u8], data: &[u8]) -> Result<(), Failure> {
        if data == b"[DONE]" {
            return self.end();
        }
        let event: Event = serde_json::from_slice(data).map_err(|cause| failure::bad_event(&cause, data))?;
        let delta = event.delta.unwrap_or_default();
        match if event.r#type.0.is_empty() { name } else { &event.r#type.0 } {
            b"content_block_delta" => self.extend_block(event.index, &delta),
            b"content_block_start" => self.start_block(event.index, &event.content_block),
            b"content_block_stop" => self.stop_block(event.index),
            b"message_start" => self.start_message(&event.message),
            b"message_delta" => {
                self.update_usage(&event.usage);
                if !delta.stop_reason.0.is_empty() {
                    self.stop_reason = String::from_utf8_lossy(&delta.stop_reason.0).into();
                    self.explanation = string(&delta.stop_details["explanation"]).into();
                }
                Ok(())
            }
            b"message_stop" => self.finish(),
            kind if kind == b"error" || !event.error.is_null() => Err(failure::reported(None, data)),
            _ => Ok(()),
        }
    }

    fn end(&mut self) -> Result<(), Failure> {
        if self.stop_reason.is_empty() { Err(failure::truncated()) } else { self.finish() }
    }

    fn unstreamed(&mut self, body: &[u8]) -> Result<(), Failure> {
        match serde_json::from_slice::<Value>(body) {
            Ok(message) if !message["error"].is_null() => Err(failure::reported(None, body)),
            Ok(message) if message["content"].is_array() => self.start_message(&message).and_then(|()| self.finish()),
            _ => Err(failure::unexpected_body("message of Anthropic's protocol", body)),
        }
    }
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
