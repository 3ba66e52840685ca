//! Anthropic's Messages protocol.

mod reply;
mod request;
#[cfg(test)]
mod tests;

use dsh_llm_wire::Endpoint;
use dsh_llm_wire::replay::Origin;
use dsh_sdk::llm::Request;
use dsh_sdk::{Callback, Context, Result};
use reply::Events;
pub use request::Messages;

pub const API: &str = "anthropic-messages";
const VERSION: &str = "2023-06-01";

#[derive(Clone, Debug, PartialEq)]
pub enum Thinking {
    /// The request says nothing about thinking, so the model uses its own default.
    Unspecified,
    Disabled,
    /// The model decides how much to think, guided by this effort.
    Adaptive(Option<String>),
    /// A budget in tokens. It is reduced to fit the reply's token limit.
    Budget(u64),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Caching {
    Off,
    FiveMinutes,
    OneHour,
}

pub struct Options {
    pub thinking: Thinking,
    pub caching: Caching,
    /// The token limit for a request that sets none, since the protocol requires one.
    pub max_tokens: u64,
    pub takes_temperature: bool,
}

/// Sends `request` and returns the reply's `chunks` callback. With `takes_unsigned`, the model's own reasoning is sent
/// back even if it has no signature.
pub async fn open(
    cx: &Context,
    mut endpoint: Endpoint,
    takes_unsigned: bool,
    options: &Options,
    request: &Request,
) -> Result<Callback> {
    if !endpoint.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("anthropic-version")) {
        endpoint.headers.push(("anthropic-version".into(), VERSION.into()));
    }
    let origin = Origin::new(API, &request.config);
    let events = Events::new(origin.clone(), dsh_sdk::random() as u32);
    dsh_llm_wire::open(cx, endpoint, Messages::new(origin, takes_unsigned), options, events, request).await
}
