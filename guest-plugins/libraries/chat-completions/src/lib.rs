//! The chat-completions protocol. An adapter says where to send a request and in which dialect.

mod replay;
mod reply;
mod request;

use dsh_llm_wire::Endpoint;
use dsh_sdk::llm::Request;
use dsh_sdk::{Callback, Context, Result};
use reply::Events;
pub use request::Messages;
use serde_json::Value;

/// The ways in which servers differ. The default suits most.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub system_role: &'static str,
    pub max_tokens_field: &'static str,
    pub asks_for_usage: bool,
    /// Whether each tool result includes the name of its tool.
    pub names_results: bool,
    /// Whether reasoning is sent back whichever provider wrote it. Otherwise only this provider's own reasoning is,
    /// since not all servers know the field.
    pub replays_any_reasoning: bool,
    pub sends_empty_reasoning: bool,
    /// Whether a reply is complete only after `[DONE]`. Otherwise a finish reason and a clean end of the stream are
    /// enough.
    pub needs_done: bool,
    /// Whether reasoning is sent back inside the reply's text.
    pub inlines_reasoning: bool,
    /// Whether the server refuses a user's message right after a tool's result.
    pub needs_reply_after_results: bool,
    /// Whether a call's id must be nine letters or digits, as at Mistral.
    pub needs_short_ids: bool,
    /// Whether a reply's first call must carry a signature, as at Google.
    pub needs_signatures: bool,
    /// The `cache_control` of a breakpoint, for a server that caches only up to one.
    pub cache_control: Option<&'static str>,
}

impl Default for Dialect {
    fn default() -> Self {
        Self {
            system_role: "system",
            max_tokens_field: "max_tokens",
            asks_for_usage: true,
            names_results: false,
            replays_any_reasoning: false,
            sends_empty_reasoning: false,
            needs_done: false,
            inlines_reasoning: false,
            needs_reply_after_results: false,
            needs_short_ids: false,
            needs_signatures: false,
            cache_control: None,
        }
    }
}

/// Sends `request`, with `fields` added to its body, and returns the reply's `chunks` callback.
pub async fn open(
    cx: &Context,
    endpoint: Endpoint,
    dialect: Dialect,
    fields: &[(&'static str, Value)],
    request: &Request,
) -> Result<Callback> {
    let events = Events::new(dialect.needs_done, dsh_sdk::random() as u32);
    dsh_llm_wire::open(cx, endpoint, Messages::new(&request.config, dialect), fields, events, request).await
}
