//! What the protocols of model servers have in common. A protocol is an [`Encoding`], which turns a conversation into a
//! body, and an [`EventParser`], which turns events into chunks. Neither does I/O. An adapter calls [`open`] with the
//! two, and exports `llm/chunks` by calling [`next`].

mod endpoint;
pub mod failure;
pub mod replay;
pub mod reply;
pub mod request;
#[cfg(feature = "testing")]
pub mod testing;
mod truncation;

use dsh_sdk::host::http::Response;
use dsh_sdk::llm::{self, Chunk, Failure, Request, Usage};
use dsh_sdk::task::Mutex;
use dsh_sdk::{Callback, Context, Result, debug};
pub use endpoint::{DEFAULT_IDLE_TIMEOUT_MS, Endpoint, note_missing_key};
use reply::Decoder;
pub use reply::EventParser;
pub use request::Encoding;
use request::Reasoning;

enum Reply {
    Streaming(Box<Stream>),
    Refused(Failure),
    Finished,
}

struct Stream {
    response: Response,
    decoder: Decoder,
    endpoint: Endpoint,
    /// The size of the request's text, if the server may have cut it short.
    text_bytes: Option<usize>,
}

/// Sends `request` and returns the reply's `chunks` callback. `encoding` must not have encoded anything yet.
pub async fn open<E: Encoding>(
    cx: &Context,
    endpoint: Endpoint,
    encoding: E,
    options: &E::Options,
    parser: impl EventParser,
    request: &Request,
) -> Result<Callback> {
    let post = async |reasoning| {
        let body = request::body(cx, request, &encoding, options, reasoning, endpoint.takes_images).await?;
        let text_bytes = endpoint.truncation_remedy.and_then(|_| truncation::text_bytes(&body.to_vec()));
        Result::<_>::Ok(endpoint.post(cx, &body).await.map(|response| (response, text_bytes)))
    };
    let mut sent = post(Reasoning::Replayed).await?;
    // Signed reasoning is bound to an account and to the messages before it, so a new key or a compaction invalidates
    // it. The request is then sent again without the reasoning.
    if let Err(failure) = &sent
        && failure.code == "INVALID_REQUEST"
        && E::is_reasoning_error(&failure.message.to_ascii_lowercase())
    {
        debug!("asking again without the earlier reasoning: {}", failure.message);
        sent = post(Reasoning::Dropped).await?;
    }
    let reply = match sent {
        Ok((response, text_bytes)) => {
            Reply::Streaming(Box::new(Stream { response, decoder: Decoder::new(parser), endpoint, text_bytes }))
        }
        Err(failure) => Reply::Refused(failure),
    };
    Callback::new(cx, llm::chunks::NAME, Mutex::new(reply))
}

/// Implements `llm/chunks` for a callback that [`open`] returned.
pub async fn next(via: &Callback, cx: &Context) -> Result<Vec<Chunk>> {
    let Ok(reply) = via.target::<Mutex<Reply>>() else { return Ok(Vec::new()) };
    let mut reply = reply.lock().await;
    let chunks = match &mut *reply {
        Reply::Streaming(stream) => stream.next(cx).await,
        Reply::Refused(failure) => vec![Chunk::failed(failure.clone())],
        Reply::Finished => Vec::new(),
    };
    if matches!(chunks.last(), Some(Chunk::Finish(_))) {
        *reply = Reply::Finished;
        via.drop_target();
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
            for chunk in &mut chunks {
                if let Chunk::Usage(usage) = chunk {
                    self.on_usage(usage);
                }
            }
            if let Err(failure) = outcome {
                chunks.push(Chunk::failed(self.endpoint.explain(failure, &self.response.headers())));
            }
            if !chunks.is_empty() {
                return chunks;
            }
        }
    }

    /// A cost that the server states itself is kept.
    fn on_usage(&self, usage: &mut Usage) {
        if let Some(cost) = usage.cost_usd().or_else(|| dsh_model_catalogue::cost_usd(&self.endpoint.prices, usage)) {
            usage.set_cost_usd(cost);
        }
        if let Some((bytes, remedy)) = self.text_bytes.zip(self.endpoint.truncation_remedy) {
            truncation::warn_if_cut(bytes, usage.request_tokens(), remedy);
        }
    }
}
