//! The body of a response, as chunks.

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
pub use text::GrowingText;

/// The most that a reply's content, or one event, may take.
const MAX_BYTES: usize = 8 << 20;
const MAX_CALLS: usize = 1_000;

/// What the events of one protocol mean. It ends a reply by writing a `finish` chunk, or by failing.
pub trait Grammar: 'static {
    fn output(&mut self) -> &mut Output;

    /// `name` is empty for an event that has none.
    fn event(&mut self, name: &[u8], data: &[u8]) -> Result<(), Failure>;

    /// The stream has ended cleanly, but without its last event.
    fn end(&mut self) -> Result<(), Failure>;

    /// A server that can't stream has sent the reply, or its error, in one piece.
    fn whole(&mut self, body: &[u8]) -> Result<(), Failure>;
}

/// After a failure or a `finish` chunk, give it no more.
pub(crate) struct Decoder {
    events: sse::Events,
    grammar: Box<dyn Grammar>,
    /// All of the body, until an event shows that it is a stream.
    unframed: Option<Vec<u8>>,
}

impl Decoder {
    pub fn new(grammar: impl Grammar) -> Self {
        Self { events: sse::Events::default(), grammar: Box::new(grammar), unframed: Some(Vec::new()) }
    }

    pub fn take_chunks(&mut self) -> Vec<Chunk> {
        std::mem::take(&mut self.grammar.output().chunks)
    }

    pub fn feed(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.events.feed(bytes, &mut |name, data| {
            self.unframed = None;
            match (name, data) {
                _ if self.grammar.output().is_finished() => Ok(()),
                (b"error", _) => Err(failure::reported(None, data)),
                (b"ping" | b"keepalive" | b"keep-alive" | b"heartbeat", _) | (_, b"null") => Ok(()),
                _ => self.grammar.event(name, data),
            }
        })?;
        if let Some(body) = &mut self.unframed {
            body.extend_from_slice(bytes);
        }
        let held = self.unframed.as_ref().map_or(self.events.pending(), Vec::len);
        if self.grammar.output().is_finished() { Ok(()) } else { check_size(held, 0) }
    }

    /// The body has ended cleanly.
    pub fn end(&mut self) -> Result<(), Failure> {
        let unframed = self.unframed.take();
        match unframed.as_deref().map(|body| sse::without_mark(body).trim_ascii()) {
            Some([]) => Err(failure::empty()),
            Some(body) if !sse::could_be_events(body) => self.grammar.whole(body),
            _ => self.grammar.end(),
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

/// For a call that came without an id of its own. `salt` is random, and keeps the ids of replies apart.
pub fn made_up_id(salt: u32, place: usize) -> String {
    format!("call_{salt:08x}_{place}")
}
