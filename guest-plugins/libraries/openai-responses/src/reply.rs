//! Turns the events of a response into chunks. Events and items of unknown types are ignored.

use dsh_llm_wire::replay::Origin;
use dsh_llm_wire::reply::{Item, Items, Kind, Output, Text};
use dsh_llm_wire::{EventParser, failure};
use dsh_sdk::llm::{Failure, FinishReason, Usage};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

const PARAGRAPH: &str = "\n\n";

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    r#type: Text<'a>,
    output_index: Option<u64>,
    item_id: Text<'a>,
    delta: Text<'a>,
    item: Value,
    /// This is left unparsed, because several events repeat the whole request in it.
    response: Option<&'a RawValue>,
    error: Value,
}

pub struct Events {
    items: Items,
}

impl Events {
    pub fn new(origin: Origin, salt: u32) -> Self {
        Self { items: Items::new(origin, salt) }
    }

    /// Returns the unfinished item that an event is about. Some servers share indexes between items, and some change
    /// ids during the stream.
    fn find(&self, kind: Kind, index: Option<u64>, id: &[u8]) -> Option<usize> {
        let fits = |item: &Item| item.kind == kind && item.matches_index(index) && !item.closed;
        let all = &self.items.all;
        all.iter().rposition(|item| fits(item) && item.wire_id.as_bytes() == id).or_else(|| all.iter().rposition(fits))
    }

    fn extend(&mut self, kind: Kind, event: &Event) -> Result<(), Failure> {
        let at = match self.find(kind, event.output_index, &event.item_id.0) {
            Some(at) => at,
            // The delta can be dropped, because the finished item has the call's name and repeats its arguments.
            None if kind == Kind::Call => return Ok(()),
            None => self.items.start(kind, event.output_index)?,
        };
        self.items.push(at, &event.delta.0)
    }

    fn start_paragraph(&mut self, event: &Event) -> Result<(), Failure> {
        match self.find(Kind::Reasoning, event.output_index, &event.item_id.0) {
            Some(at) if !self.items.all[at].content.text.is_empty() => self.items.push(at, PARAGRAPH.as_bytes()),
            _ => Ok(()),
        }
    }

    fn start(&mut self, kind: Kind, index: Option<u64>, item: &Value) -> Result<usize, Failure> {
        let at = match kind {
            Kind::Call => self.items.start_call(index, string(&item["call_id"]), string(&item["name"]))?,
            prose => self.items.start(prose, index)?,
        };
        self.items.all[at].wire_id = string(&item["id"]).into();
        self.items.add_size(string(&item["id"]).len())?;
        Ok(at)
    }

    fn done(&mut self, index: Option<u64>, item: &Value) -> Result<(), Failure> {
        let Some(kind) = kind_of(item) else { return Ok(()) };
        let id = string(&item["id"]);
        let is_repeat = |other: &Item| !id.is_empty() && other.wire_id == id && other.content.text == content(item);
        let at = match self.find(kind, index, id.as_bytes()) {
            Some(at) => at,
            None if self.items.all.iter().any(is_repeat) => return Ok(()),
            None => self.start(kind, index, item)?,
        };
        self.close(at, item)
    }

    fn close(&mut self, at: usize, wire: &Value) -> Result<(), Failure> {
        self.items.set_content(at, &content(wire))?;
        let item = &mut self.items.all[at];
        item.closed = item.kind != Kind::Call || wire["status"] != "incomplete";
        let id = wire["id"].as_str().filter(|id| !id.is_empty());
        let (slot, kept) = match item.kind {
            Kind::Reasoning => (&mut item.state.thinking_signature, Some(wire.to_string())),
            Kind::Call => (&mut item.state.item_id, id.map(String::from)),
            Kind::Text => {
                let signature = id.map(|id| json!({"v": 1, "id": id, "phase": wire["phase"]}).to_string());
                (&mut item.state.text_signature, signature)
            }
        };
        let size = kept.as_ref().map_or(0, String::len);
        *slot = kept;
        if item.name.is_empty() {
            item.name = string(&wire["name"]).into();
        }
        self.items.add_size(size)
    }

    /// Takes from the final response what the events left out. That is the encrypted reasoning for Azure, and
    /// everything for some other servers.
    fn complete(&mut self, output: &[Value]) -> Result<(), Failure> {
        for (index, wire) in (0..).zip(output) {
            let Some(kind) = kind_of(wire) else { continue };
            let id = string(&wire["id"]);
            let by_id = |item: &Item| item.kind == kind && !id.is_empty() && item.wire_id == id;
            let by_index = |item: &Item| item.kind == kind && item.matches_index(Some(index));
            let all = &self.items.all;
            let found = all.iter().position(by_id).or_else(|| all.iter().position(by_index));
            let streamed = all.iter().filter(|item| item.kind == kind).count();
            let is_extra = || output.iter().filter(|other| kind_of(other) == Some(kind)).count() > streamed;
            match found {
                Some(at) if !all[at].closed || !wire["encrypted_content"].is_null() => self.close(at, wire)?,
                None if is_extra() => self.start(kind, Some(index), wire).and_then(|at| self.close(at, wire))?,
                _ => {}
            }
        }
        Ok(())
    }

    /// `status` is the response's status according to the event's type.
    fn finish(&mut self, status: &str, body: &[u8]) -> Result<(), Failure> {
        let response: Value = serde_json::from_slice(body).map_err(|cause| failure::bad_event(&cause, body))?;
        self.items.usage = usage(&response["usage"]);
        let status = if status == "completed" { response["status"].as_str().unwrap_or(status) } else { status };
        let reason = match (status, string(&response["incomplete_details"]["reason"])) {
            ("completed", _) => Ok(FinishReason::Stop),
            ("incomplete", "max_output_tokens" | "max_tokens" | "") => Ok(FinishReason::MaxTokens),
            ("incomplete", reason) => Err(failure::stopped_early(reason)),
            ("failed", _) => Err(failure::reported(None, body)),
            _ => Err(failure::truncated()),
        };
        self.complete(response["output"].as_array().map_or(&[], Vec::as_slice))?;
        self.items.finish(reason)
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
        let response = event.response.map_or("{}", RawValue::get).as_bytes();
        let kind = if event.r#type.0.is_empty() { name } else { &event.r#type.0 };
        match kind.strip_prefix(b"response.").unwrap_or(kind) {
            b"output_text.delta" | b"refusal.delta" => self.extend(Kind::Text, &event),
            b"reasoning_summary_text.delta" | b"reasoning_text.delta" => self.extend(Kind::Reasoning, &event),
            b"function_call_arguments.delta" => self.extend(Kind::Call, &event),
            b"reasoning_summary_part.added" => self.start_paragraph(&event),
            b"output_item.added" if let Some(kind) = kind_of(&event.item) => {
                self.start(kind, event.output_index, &event.item).map(drop)
            }
            b"output_item.done" => self.done(event.output_index, &event.item),
            b"completed" => self.finish("completed", response),
            b"incomplete" => self.finish("incomplete", response),
            b"failed" => self.finish("failed", response),
            kind if kind == b"error" || !event.error.is_null() => Err(failure::reported(None, data)),
            _ => Ok(()),
        }
    }

    fn end(&mut self) -> Result<(), Failure> {
        Err(failure::truncated())
    }

    fn unstreamed(&mut self, body: &[u8]) -> Result<(), Failure> {
        match serde_json::from_slice::<Value>(body) {
            Ok(response) if !response["error"].is_null() => Err(failure::reported(None, body)),
            Ok(response) if response["output"].is_array() => self.finish("completed", body),
            _ => Err(failure::unexpected_body("response of OpenAI's Responses protocol", body)),
        }
    }
}

fn kind_of(item: &Value) -> Option<Kind> {
    match item["type"].as_str()? {
        "message" => Some(Kind::Text),
        "reasoning" => Some(Kind::Reasoning),
        "function_call" => Some(Kind::Call),
        _ => None,
    }
}

fn content(item: &Value) -> String {
    let joined = |parts: &Value, between: &str| {
        let parts = parts.as_array().into_iter().flatten();
        parts.filter_map(|part| part["text"].as_str().or(part["refusal"].as_str())).collect::<Vec<_>>().join(between)
    };
    match kind_of(item) {
        Some(Kind::Call) if item["arguments"].is_object() => item["arguments"].to_string(),
        Some(Kind::Call) => string(&item["arguments"]).into(),
        Some(Kind::Reasoning) if !item["summary"][0].is_null() => joined(&item["summary"], PARAGRAPH),
        _ => joined(&item["content"], ""),
    }
}

fn usage(wire: &Value) -> Option<Usage> {
    let details = &wire["input_tokens_details"];
    let (read, written) = (details["cached_tokens"].as_u64(), details["cache_write_tokens"].as_u64());
    let input = wire["input_tokens"].as_u64().unwrap_or(0);
    wire.is_object().then(|| Usage {
        input_tokens: input.saturating_sub(read.unwrap_or(0)).saturating_sub(written.unwrap_or(0)),
        output_tokens: wire["output_tokens"].as_u64().unwrap_or(0),
        cache_read_tokens: read,
        cache_write_tokens: written,
        reasoning_tokens: wire["output_tokens_details"]["reasoning_tokens"].as_u64(),
        extra: None,
    })
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
