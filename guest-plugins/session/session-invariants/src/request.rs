//! An agent's request holds nothing but the latest logged header and the session's history.

use crate::violation;
use dsh_sdk::llm::{CallConfig, HistoryRange, Message, Request};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{Event, EventData, log};
use serde_json::Value;

pub async fn check(cx: &Context, request: &Request) -> Result<()> {
    let (Some(id), None) = (&request.session, &request.purpose) else { return Ok(()) };
    let differs = |part: &str| Err(violation(format!("a request of {id} differs from its log in {part}")));
    let Some(Event { data: EventData::RequestHeader(logged), .. }) =
        log::latest(cx, id.clone(), "request/header".into()).await?
    else {
        return Err(violation(format!("{id} makes a request, and has logged no request/header")));
    };
    if normalized_config(&request.config) != normalized_config(&logged.header.config) {
        return differs("the model or its settings");
    }
    if request.system != logged.header.system {
        return differs("the system prompt");
    }
    if normalized_json(&request.tools) != normalized_json(&logged.header.tools) {
        return differs("the tools");
    }
    let derived = log::history(cx, id.clone()).await?;
    let extent = |range: &HistoryRange| (range.generation, range.start, range.end);
    if request.messages.is_empty() && request.history.as_ref().map(extent) == Some(extent(&derived)) {
        return Ok(());
    }
    let sent = [fetch(cx, request.history.as_ref()).await?, request.messages.clone()].concat();
    if sent == fetch(cx, Some(&derived)).await? { Ok(()) } else { differs("the messages") }
}

async fn fetch(cx: &Context, range: Option<&HistoryRange>) -> Result<Vec<Message>> {
    let mut messages = Vec::new();
    if let Some(range) = range {
        range.for_each(cx, |message| messages.push(message)).await?;
    }
    Ok(messages)
}

fn normalized_config(config: &CallConfig) -> CallConfig {
    CallConfig { extra: config.extra.as_deref().map(normalized_json).filter(|extra| extra != "{}"), ..config.clone() }
}

/// A log keeps the order of keys, but not white space.
fn normalized_json(json: &str) -> String {
    serde_json::from_str::<Value>(json).map_or_else(|_| json.into(), |value| value.to_string())
}
