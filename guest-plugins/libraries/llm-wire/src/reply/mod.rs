//! Decodes the body of a response into chunks.

mod items;
mod output;
mod strings;
mod text;

use crate::failure;
use dsh_sdk::llm::{Chunk, Failure};
use dsh_sdk::sse;
pub use items::{Item, Items, Kind};
pub use output::Output;
pub use strings::{Scalar, Text};
pub use text::TextBuffer;

/// The size limit for a reply's content, and for one event.
const MAX_BYTES: usize = 8 << 20;
const MAX_CALLS: usize = 1_000;

/// Interprets the events of one protocol. A parser ends a reply by writing a `finish` chunk or by returning a failure.
pub trait EventParser: 'static {
    fn output(&mut self) -> &mut Output;

    /// Handles one event. `name` is empty for an event that has none.
    fn event(&mut self, name: &[u8], data: &[u8]) -> Result<(), Failure>;

    /// May handle whole events at the start of `stream` in some quicker way than [`EventParser::event`], and returns
    /// the bytes after them. It must not end the reply, except by a failure.
    fn read_ahead<'a>(&mut self, stream: &'a [u8]) -> Result<&'a [u8], Failure> {
        Ok(stream)
    }

    /// Called when the stream has ended cleanly, but without its last event.
    fn end(&mut self) -> Result<(), Failure>;

    /// Called when a server that can't stream has sent the reply, or its error, in one piece.
    fn unstreamed(&mut self, body: &[u8]) -> Result<(), Failure>;
}

/// Feeds a body to a parser. It must not be fed again after a failure or a `finish` chunk.
pub(crate) struct Decoder {
    events: sse::Events,
    parser: Box<dyn EventParser>,
    /// The whole body so far, kept until an event shows that it is a stream.
    unframed: Option<Vec<u8>>,
}

impl Decoder {
    pub fn new(parser: impl EventParser) -> Self {
        Self { events: sse::Events::default(), parser: Box::new(parser), unframed: Some(Vec::new()) }
    }

    pub fn take_chunks(&mut self) -> Vec<Chunk> {
        std::mem::take(&mut self.parser.output().chunks)
    }

    pub fn feed(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        let mut rest = bytes;
        while !rest.is_empty() && !self.parser.output().is_finished() {
            if self.events.is_between_events() {
                rest = self.parser.read_ahead(rest)?;
            }
            rest = self.events.feed_one(rest, &mut |name, data| {
                self.unframed = None;
                match (name, data) {
                    (b"error", _) => Err(failure::reported(None, data)),
                    (b"ping" | b"keepalive" | b"keep-alive" | b"heartbeat", _) | (_, b"null") => Ok(()),
                    _ => self.parser.event(name, data),
                }
            })?;
        }
        if let Some(body) = &mut self.unframed {
            body.extend_from_slice(bytes);
        }
        let held = self.unframed.as_ref().map_or(self.events.pending(), Vec::len);
        if self.parser.output().is_finished() { Ok(()) } else { check_size(held, 0) }
    }

    /// Called when the body has ended cleanly.
    pub fn end(&mut self) -> Result<(), Failure> {
        let unframed = self.unframed.take();
        match unframed.as_deref().map(|body| sse::without_bom(body).trim_ascii()) {
            Some([]) => Err(failure::empty()),
            Some(body) if !sse::could_be_events(body) => self.parser.unstreamed(body),
            _ => self.parser.end(),
        }
    }
}

pub fn check_size(bytes: usize, calls: usize) -> Result<(), Failure> {
    let excess = match (bytes > MAX_BYTES, calls > MAX_CALLS) {
        (true, _) => format!("the reply is over {} MiB; set maxTokens lower", MAX_BYTES >> 20),
        (_, true) => format!("the reply has over {MAX_CALLS} tool calls"),
        _ => return Ok(()),
    };
    Err(Failure::new("MALFORMED_RESPONSE", excess))
}

/// Fails unless a reply has a call or some text. Reasoning and white space are no answer.
pub fn check_answer<'a>(has_calls: bool, texts: impl IntoIterator<Item = &'a str>) -> Result<(), Failure> {
    if has_calls || texts.into_iter().any(|text| !text.trim().is_empty()) { Ok(()) } else { Err(failure::empty()) }
}

/// Makes an id for a call that came without one. `salt` is random, so that the ids of different replies differ.
pub fn generate_call_id(salt: u32, position: usize) -> String {
    format!("call_{salt:08x}_{position}")
}
