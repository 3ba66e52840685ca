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
use dsh_sdk::{Blob, Context, Error, Result};
pub use images::ImageData;
pub use json::Json;
use memchr::arch::all::is_equal;
pub use sanitize::{block_text, is_plain_id};
use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;
pub use transcript::Call;
pub(crate) use transcript::Transcript;

const CACHE_BYTES: usize = 32 << 20;

thread_local!(static CACHE: RefCell<Cache> = const { RefCell::new(Cache::new(CACHE_BYTES)) });

/// How one protocol writes a conversation. It is called with the messages in an order that servers accept.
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

    /// Writes the part of a body before the conversation. `tools` is that field with its leading comma, or empty.
    fn head(&self, out: &mut Json, request: &Request, options: &Self::Options, tools: &[u8]);

    /// Writes the part of a body after the conversation, which begins at the offset `start`.
    fn tail(self, out: &mut Json, start: usize, request: &Request, options: &Self::Options, tools: &[u8]);

    /// How many of the `written` bytes of messages neither a later message nor a tail will change.
    fn settled(&self, written: usize) -> usize;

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

/// What is kept of a conversation between its requests.
struct Kept<E> {
    transcript: Transcript<E>,
    last_body: Option<(Prefix, Rc<Blob>)>,
}

/// The start of a body, which the next one has too if its head is the same.
#[derive(Default)]
pub(crate) struct Prefix {
    head: Vec<u8>,
    /// How many bytes of messages follow the head.
    settled: usize,
}

/// Builds a request's body. Only the history that earlier requests did not have is fetched, encoded and copied to the
/// host. Reasoning that was dropped once therefore stays dropped, and later requests agree with the one that dropped it.
pub(crate) async fn body<E: Encoding>(
    cx: &Context,
    request: &Request,
    encoding: &E,
    options: &E::Options,
    reasoning: Reasoning,
    takes_images: bool,
) -> Result<Rc<Blob>> {
    let inline = ImageData::fetch(cx, &request.messages, takes_images).await?;
    let fresh = || Box::new(Kept { transcript: Transcript::new(encoding.clone()), last_body: None });
    let Some(range) = &request.history else { return fresh().body(request, options, reasoning, &inline) };
    let key = Key {
        generation: range.generation,
        start: range.start,
        provider: request.config.provider.clone(),
        model: request.config.model.clone(),
    };
    let cached = CACHE.with_borrow_mut(|cache| cache.take(&key, range.end.saturating_sub(range.start)));
    let cached = cached.filter(|_| reasoning == Reasoning::Replayed).and_then(|any| any.downcast().ok());
    let mut kept = cached.unwrap_or_else(fresh);
    let history = &mut kept.transcript;
    while range.start + history.count() < range.end {
        let messages = llm::history::read(&range.source, cx, range.start + history.count(), range.end).await?;
        if messages.is_empty() {
            return Err(Error::new("INVALID_REQUEST", "the conversation is shorter than the request says"));
        }
        let images = ImageData::fetch(cx, &messages, takes_images).await?;
        messages.iter().for_each(|message| history.push(message, reasoning, &images));
    }
    let body = kept.body(request, options, reasoning, &inline)?;
    CACHE.with_borrow_mut(|cache| cache.put(key, kept.transcript.count(), kept.transcript.size(), kept));
    Ok(body)
}

impl<E: Encoding> Kept<E> {
    fn body(
        &mut self,
        request: &Request,
        options: &E::Options,
        reasoning: Reasoning,
        images: &ImageData,
    ) -> Result<Rc<Blob>> {
        // A body that is still being sent must stay as it is.
        let (prefix, last) =
            self.last_body.take().and_then(|(prefix, last)| Some((prefix, Rc::into_inner(last)?))).unzip();
        let mut prefix = prefix.unwrap_or_default();
        let Json { skipped, bytes } = encode(request, &mut self.transcript, options, reasoning, images, &mut prefix)?;
        let body = Rc::new(match last {
            Some(last) => Blob::with_new_end(last, skipped as u64, &bytes),
            None => Blob::new(&bytes),
        });
        self.last_body = Some((prefix, body.clone()));
        Ok(body)
    }
}

/// Skips the `prefix` of the last body if this one starts with it, and replaces it with this one's.
pub(crate) fn encode<E: Encoding>(
    request: &Request,
    history: &mut Transcript<E>,
    options: &E::Options,
    reasoning: Reasoning,
    images: &ImageData,
    prefix: &mut Prefix,
) -> Result<Json> {
    history.tools.set::<E>(&request.tools)?;
    let mut whole = Cow::Borrowed(&*history);
    request.messages.iter().for_each(|message| whole.to_mut().push(message, reasoning, images));

    let (mut body, tools) = (Json::default(), history.tools.field());
    whole.encoding().head(&mut body, request, options, tools);
    let start = body.end();
    // On this target, `==` goes byte by byte.
    let reused = if is_equal(&prefix.head, &body.bytes) { prefix.settled } else { 0 };
    prefix.settled = history.settled();
    // With no message after it, the last head may have lost its final comma.
    if reused > 0 {
        body = Json { skipped: start + reused, bytes: Vec::new() };
    } else {
        prefix.head.clone_from(&body.bytes);
    }
    whole.write(&mut body, reused).tail(&mut body, start, request, options, tools);
    Ok(body)
}
