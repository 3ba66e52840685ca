//! The body of a request.

mod cache;
#[cfg(test)]
mod tests;
mod transcript;

use crate::Dialect;
use cache::{Cache, Key};
use dsh_sdk::llm::{self, HistoryRange, Request};
use dsh_sdk::{Context, Error, Result};
use serde::Serialize;
use serde_json::Value;
use std::cell::RefCell;
use transcript::Transcript;

const CACHE_BYTES: usize = 32 << 20;

thread_local!(static CACHE: RefCell<Cache> = const { RefCell::new(Cache::new(CACHE_BYTES)) });

/// Fetches and encodes only the history that earlier requests did not have.
pub async fn body(cx: &Context, request: &Request, dialect: Dialect, fields: &[(&str, Value)]) -> Result<Vec<u8>> {
    let fresh = || Transcript::new(&request.config.provider, dialect);
    let Some(range) = &request.history else { return Ok(encode(request, &fresh(), fields)) };
    let key = Key {
        generation: range.generation,
        start: range.start,
        provider: request.config.provider.clone(),
        model: request.config.model.clone(),
    };
    let cached = CACHE.with_borrow_mut(|cache| cache.take(&key, range.end.saturating_sub(range.start)));
    let mut history = cached.unwrap_or_else(fresh);
    catch_up(cx, &mut history, range).await?;
    let body = encode(request, &history, fields);
    CACHE.with_borrow_mut(|cache| cache.put(key, history));
    Ok(body)
}

async fn catch_up(cx: &Context, history: &mut Transcript, range: &HistoryRange) -> Result<()> {
    while range.start + history.count() < range.end {
        let messages = llm::history::read(&range.source, cx, range.start + history.count(), range.end).await?;
        if messages.is_empty() {
            return Err(Error::new("INVALID_REQUEST", "the conversation is shorter than the request says"));
        }
        messages.iter().for_each(|message| history.push(message));
    }
    Ok(())
}

fn encode(request: &Request, history: &Transcript, fields: &[(&str, Value)]) -> Vec<u8> {
    let Request { config, system, tools, messages, .. } = request;
    let dialect = history.dialect();
    // Room for the rest as well, so that a long history is copied once.
    let tool_bytes: usize = tools.iter().map(|tool| tool.description.len() + tool.parameters.len() + 128).sum();
    let mut body =
        Json(Vec::with_capacity(history.size() + 2 * (system.as_ref().map_or(0, String::len) + tool_bytes) + 1024));

    body.raw(r#"{"model":"#).value(&config.model).raw(r#","messages":["#);
    if let Some(system) = system.as_ref().filter(|text| !text.is_empty()) {
        body.message(dialect.system_role, system).raw("},");
    }
    if messages.is_empty() {
        history.write(&mut body);
    } else {
        let mut whole = history.clone();
        messages.iter().for_each(|message| whole.push(message));
        whole.write(&mut body);
    }
    body.end_list().raw(r#","stream":true"#);
    if dialect.asks_for_usage {
        body.raw(r#","stream_options":{"include_usage":true}"#);
    }
    for (name, value) in fields {
        body.field(name, value);
    }
    if !tools.is_empty() {
        body.raw(r#","tools":["#);
        for tool in tools {
            body.raw(r#"{"type":"function","function":{"name":"#).value(&tool.name);
            body.field("description", &tool.description).raw(r#","parameters":"#).raw(&tool.parameters).raw("}},");
        }
        body.end_list();
    }
    if let Some(temperature) = config.temperature.filter(|temperature| temperature.is_finite()) {
        body.field("temperature", &temperature);
    }
    if let Some(max_tokens) = config.max_tokens {
        body.field(dialect.max_tokens_field, &max_tokens);
    }
    if !config.stop.is_empty() {
        body.field("stop", &config.stop);
    }
    body.raw("}");
    body.0
}

/// JSON written piece by piece, so that pieces can be kept. Each item of a list is followed by a comma.
#[derive(Clone, Default)]
struct Json(Vec<u8>);

impl Json {
    fn raw(&mut self, json: impl AsRef<[u8]>) -> &mut Self {
        self.0.extend_from_slice(json.as_ref());
        self
    }

    fn value(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        serde_json::to_writer(&mut self.0, value).expect("plain data serializes");
        self
    }

    /// Any field but an object's first.
    fn field(&mut self, name: &str, value: &(impl Serialize + ?Sized)) -> &mut Self {
        self.raw(",").value(name).raw(":").value(value)
    }

    /// Opens a message, for more fields to follow.
    fn message(&mut self, role: &str, content: &str) -> &mut Self {
        self.raw(r#"{"role":"#).value(role).field("content", content)
    }

    fn end_list(&mut self) -> &mut Self {
        self.0.pop_if(|last| *last == b',');
        self.raw("]")
    }
}
