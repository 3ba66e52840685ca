//! Builds the body of a request.

mod cache;
mod images;
mod json;
mod sanitize;
mod schema;
mod tools;
mod transcript;

use cache::{Cache, Key};
use dsh_sdk::llm::{self, Message, Request, Role, ToolSchema};
use dsh_sdk::{Context, Error, Result};
pub use images::ImageData;
pub use json::Json;
pub use sanitize::{block_text, is_plain_id};
use std::cell::RefCell;
pub use transcript::{Call, Transcript};

const CACHE_BYTES: usize = 32 << 20;

thread_local!(static CACHE: RefCell<Cache> = const { RefCell::new(Cache::new(CACHE_BYTES)) });

/// How one protocol writes a conversation. A [`Transcript`] calls it with the messages in an order that servers accept.
pub trait Encoding: Clone + 'static {
    /// The path that follows the base URL.
    const PATH: &'static str;
    /// The header that carries the key, unless the row's grants say otherwise.
    const KEY_HEADER: &'static str = "authorization";

    /// The settings that may differ between two requests of one conversation.
    type Options: ?Sized;

    /// Returns the id with which to send a logged call, or `None` if this protocol does not accept the logged id.
    /// `from` is the reply that made the call.
    fn call_id<'a>(&self, logged: &'a str, from: &Message) -> Option<&'a str>;

    /// Makes the id of a call whose own can't be sent.
    fn make_id(&self, number: usize) -> String {
        format!("call_dsh{number}")
    }
    fn text(&mut self, out: &mut Json, role: Role, text: &str);

    /// Writes an image from the user. `data` is in base64.
    fn image(&mut self, out: &mut Json, media_type: &str, data: &str);

    /// Writes a reply of the model. `calls` are the tool calls of `message`, in order and sanitized.
    fn reply(&mut self, out: &mut Json, message: &Message, calls: &[Call], reasoning: Reasoning);

    fn result(&mut self, out: &mut Json, call: &Call, text: &str, is_error: bool);

    fn tool(out: &mut Json, tool: &ToolSchema);

    /// Writes the whole body, taking the messages and the tools from `transcript`.
    fn body(transcript: &Transcript<Self>, request: &Request, options: &Self::Options, out: &mut Json);

    /// Whether a server's error message, given in lower case, blames reasoning that was sent back.
    fn is_reasoning_error(_message: &str) -> bool {
        false
    }
}

/// What becomes of the signed reasoning in earlier replies.
#[derive(Clone, Copy, PartialEq)]
pub enum Reasoning {
    Replayed,
    Dropped,
}

/// Builds a request's body. Only the history that earlier requests did not have is fetched and encoded. Reasoning that
/// was dropped once therefore stays dropped, and later requests agree with the one that dropped it.
pub(crate) async fn body<E: Encoding>(
    cx: &Context,
    request: &Request,
    encoding: &E,
    options: &E::Options,
    reasoning: Reasoning,
    takes_images: bool,
) -> Result<Vec<u8>> {
    let inline = ImageData::fetch(cx, &request.messages, takes_images).await?;
    let fresh = || Box::new(Transcript::new(encoding.clone()));
    let Some(range) = &request.history else { return encode(request, &mut fresh(), options, reasoning, &inline) };
    let key = Key {
        generation: range.generation,
        start: range.start,
        provider: request.config.provider.clone(),
        model: request.config.model.clone(),
    };
    let cached = CACHE.with_borrow_mut(|cache| cache.take(&key, range.end.saturating_sub(range.start)));
    let cached = cached.filter(|_| reasoning == Reasoning::Replayed).and_then(|any| any.downcast().ok());
    let mut history = cached.unwrap_or_else(fresh);
    while range.start + history.count() < range.end {
        let messages = llm::history::read(&range.source, cx, range.start + history.count(), range.end).await?;
        if messages.is_empty() {
            return Err(Error::new("INVALID_REQUEST", "the conversation is shorter than the request says"));
        }
        let images = ImageData::fetch(cx, &messages, takes_images).await?;
        messages.iter().for_each(|message| history.push(message, reasoning, &images));
    }
    let body = encode(request, &mut history, options, reasoning, &inline)?;
    CACHE.with_borrow_mut(|cache| cache.put(key, history.count(), history.size(), history));
    Ok(body)
}

pub(crate) fn encode<E: Encoding>(
    request: &Request,
    history: &mut Transcript<E>,
    options: &E::Options,
    reasoning: Reasoning,
    images: &ImageData,
) -> Result<Vec<u8>> {
    history.tools.set::<E>(&request.tools)?;
    // Space for the rest of the body is reserved too, so that a long history is copied only once.
    let rest = 2 * request.system.as_ref().map_or(0, String::len) + 1024;
    let mut body = Json(Vec::with_capacity(history.size() + rest));
    if request.messages.is_empty() {
        E::body(history, request, options, &mut body);
    } else {
        let mut whole = history.clone();
        request.messages.iter().for_each(|message| whole.push(message, reasoning, images));
        E::body(&whole, request, options, &mut body);
    }
    Ok(body.0)
}
