//! The body of a request.

mod cache;
mod json;
mod mend;
mod pixels;
mod tools;
mod transcript;

use cache::{Cache, Key};
use dsh_sdk::llm::{self, Message, Request, Role, ToolSchema};
use dsh_sdk::{Context, Error, Result};
pub use json::Json;
pub use mend::{block_text, is_plain_id};
pub use pixels::Pixels;
use std::cell::RefCell;
pub use transcript::{Call, Transcript};

const CACHE_BYTES: usize = 32 << 20;

thread_local!(static CACHE: RefCell<Cache> = const { RefCell::new(Cache::new(CACHE_BYTES)) });

/// How one protocol writes a conversation. A [`Transcript`] calls it with the messages in an order that servers take.
pub trait Encoding: Clone + 'static {
    /// What follows the base URL.
    const PATH: &'static str;
    /// Where the key goes, unless the row's grants say otherwise.
    const KEY_HEADER: &'static str = "authorization";

    /// What may differ between two requests of one conversation.
    type Options: ?Sized;

    /// The id under which a logged call goes out, if this protocol takes it. `from` is the reply that made the call.
    fn call_id<'a>(&self, logged: &'a str, from: &Message) -> Option<&'a str>;

    fn text(&mut self, out: &mut Json, role: Role, text: &str);

    /// An image from the user. `data` is in base64.
    fn image(&mut self, out: &mut Json, media_type: &str, data: &str);

    /// `calls` are those of `message`, in order and mended.
    fn reply(&mut self, out: &mut Json, message: &Message, calls: &[Call], reasoning: Reasoning);

    fn result(&mut self, out: &mut Json, call: &Call, text: &str, is_error: bool);

    fn tool(out: &mut Json, tool: &ToolSchema);

    /// The whole body, whose messages and tools `transcript` has.
    fn body(transcript: &Transcript<Self>, request: &Request, options: &Self::Options, out: &mut Json);

    /// Whether a refusal, in lower case, blames reasoning that was sent back.
    fn is_about_reasoning(_refusal: &str) -> bool {
        false
    }
}

/// What becomes of the signed reasoning in earlier replies.
#[derive(Clone, Copy, PartialEq)]
pub enum Reasoning {
    Replayed,
    Dropped,
}

/// Fetches and encodes only the history that earlier requests did not have. So reasoning that was dropped once stays
/// dropped, and later requests agree with that one.
pub(crate) async fn body<E: Encoding>(
    cx: &Context,
    request: &Request,
    blank: &E,
    options: &E::Options,
    reasoning: Reasoning,
    takes_images: bool,
) -> Result<Vec<u8>> {
    let inline = Pixels::of(cx, &request.messages, takes_images).await?;
    let fresh = || Box::new(Transcript::new(blank.clone()));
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
        let pixels = Pixels::of(cx, &messages, takes_images).await?;
        messages.iter().for_each(|message| history.push(message, reasoning, &pixels));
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
    pixels: &Pixels,
) -> Result<Vec<u8>> {
    history.tools.set::<E>(&request.tools)?;
    // Room for the rest as well, so that a long history is copied once.
    let rest = 2 * request.system.as_ref().map_or(0, String::len) + 1024;
    let mut body = Json(Vec::with_capacity(history.size() + rest));
    if request.messages.is_empty() {
        E::body(history, request, options, &mut body);
    } else {
        let mut whole = history.clone();
        request.messages.iter().for_each(|message| whole.push(message, reasoning, pixels));
        E::body(&whole, request, options, &mut body);
    }
    Ok(body.0)
}
