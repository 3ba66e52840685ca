//! OpenAI's Responses protocol, without state on the server: every request holds the whole conversation, and
//! reasoning travels encrypted.

mod reply;
mod request;
#[cfg(test)]
mod tests;

use dsh_llm_wire::Endpoint;
use dsh_llm_wire::replay::Origin;
use dsh_sdk::llm::Request;
use dsh_sdk::{Callback, Context, Result};
use reply::Events;
pub use request::Input;

pub const API: &str = "openai-responses";

pub struct Options {
    /// Whether the model reasons. A model that does not refuses every field about reasoning.
    pub is_reasoning_model: bool,
    /// The server's name for the reasoning effort. `None` leaves the choice to the model.
    pub effort: Option<String>,
    /// Whether to send the session id as the cache key, so that the session's requests reach the same prompt cache.
    pub sends_cache_key: bool,
    /// Whether to ask the server to keep the prompt cache for a day.
    pub extends_cache: bool,
}

/// Sends `request` and returns the reply's `chunks` callback.
pub async fn open(
    cx: &Context,
    endpoint: Endpoint,
    system_role: &'static str,
    options: &Options,
    request: &Request,
) -> Result<Callback> {
    let origin = Origin::new(API, &request.config);
    let events = Events::new(origin.clone(), dsh_sdk::random() as u32);
    dsh_llm_wire::open(cx, endpoint, Input::new(origin, system_role), options, events, request).await
}
