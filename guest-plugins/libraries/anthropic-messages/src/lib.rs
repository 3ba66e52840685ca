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
    /// The model's own default.
    Unsaid,
    Disabled,
    /// The model decides how much, guided by this effort.
    Adaptive(Option<String>),
    /// In tokens. It shrinks to fit the reply's limit.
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
    /// For a request that sets no limit, since the protocol demands one.
    pub max_tokens: u64,
    pub takes_temperature: bool,
}

/// Sends `request` and returns the reply's `chunks` callback. With `takes_unsigned`, the model's own reasoning goes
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
