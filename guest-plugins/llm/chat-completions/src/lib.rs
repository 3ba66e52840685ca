//! The chat-completions protocol. An adapter says where to send a request and in which dialect, and exports
//! `llm/chunks` by calling [`next`].
//!
//! `request` turns a conversation into a body and `reply` turns a body into chunks, both without I/O.

mod endpoint;
mod failure;
mod reply;
mod request;

use dsh_sdk::host::http::Response;
use dsh_sdk::llm::{self, Chunk, Failure, Request};
use dsh_sdk::task::Mutex;
use dsh_sdk::{Callback, Context, Result};
pub use endpoint::{DEFAULT_IDLE_TIMEOUT_MS, Endpoint};
use reply::Decoder;
use serde_json::Value;

/// The replay state of a reply whose reasoning came as `reasoning`, not `reasoning_content`. It goes back the same way.
const PLAIN_REASONING_FIELD: &str = r#"{"response":{"reasoningField":"reasoning"}}"#;

/// The ways in which servers differ. The default suits most.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub system_role: &'static str,
    pub max_tokens_field: &'static str,
    pub asks_for_usage: bool,
    /// Each result names its tool.
    pub names_results: bool,
    /// Reasoning goes back whoever wrote it. Otherwise only the provider's own does, since not all know the field.
    pub replays_any_reasoning: bool,
    pub sends_empty_reasoning: bool,
    /// A reply is whole only after `[DONE]`. Otherwise a finish reason and a clean end will do.
    pub needs_done: bool,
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
        }
    }
}

enum Reply {
    Streaming(Box<Stream>),
    Refused(Failure),
    Finished,
}

struct Stream {
    response: Response,
    decoder: Decoder,
    endpoint: Endpoint,
}

/// Sends `request`, with `fields` added to its body, and returns the reply's `chunks` callback.
pub async fn open(
    cx: &Context,
    endpoint: Endpoint,
    dialect: Dialect,
    fields: &[(&str, Value)],
    request: Request,
) -> Result<Callback> {
    let body = request::body(cx, &request, dialect, fields).await?;
    let reply = match endpoint.post(cx, body).await {
        Ok(response) => {
            let decoder = Decoder::new(dialect.needs_done, dsh_sdk::random() as u32);
            Reply::Streaming(Box::new(Stream { response, decoder, endpoint }))
        }
        Err(failure) => Reply::Refused(failure),
    };
    Callback::new(cx, llm::chunks::NAME, Mutex::new(reply))
}

/// `llm/chunks`, for a callback from [`open`].
pub async fn next(via: &Callback, cx: &Context) -> Result<Vec<Chunk>> {
    let reply = via.target::<Mutex<Reply>>()?;
    let mut reply = reply.lock().await;
    let chunks = match &mut *reply {
        Reply::Streaming(stream) => stream.next(cx).await,
        Reply::Refused(failure) => vec![Chunk::failed(failure.clone())],
        Reply::Finished => Vec::new(),
    };
    if matches!(chunks.last(), Some(Chunk::Finish(_))) {
        *reply = Reply::Finished;
    }
    Ok(chunks)
}

impl Stream {
    async fn next(&mut self, cx: &Context) -> Vec<Chunk> {
        loop {
            let outcome = match self.response.read(cx).await {
                Ok(bytes) if bytes.is_empty() => self.decoder.end(),
                Ok(bytes) => self.decoder.feed(&bytes),
                Err(error) => Err(error.into()),
            };
            let mut chunks = self.decoder.take_chunks();
            if let Err(failure) = outcome {
                chunks.push(Chunk::failed(self.endpoint.explain(failure, &self.response.headers())));
            }
            if !chunks.is_empty() {
                return chunks;
            }
        }
    }
}
