//! The body of a response, as chunks.

mod blocks;
mod calls;
mod frame;
mod sse;
mod template;
#[cfg(test)]
mod tests;
mod text;

use crate::failure::{self, excerpt};
use blocks::Blocks;
use dsh_sdk::llm::{Chunk, Failure};
use frame::Frame;
use template::Template;

/// The most that a reply's content, or one event, may take.
const MAX_BYTES: usize = 8 << 20;

/// After a failure or a `finish` chunk, give it no more.
pub struct Decoder {
    events: sse::Events,
    blocks: Blocks,
    template: Option<Template>,
    /// All of the body, until an event shows that it is a stream.
    unframed: Option<Vec<u8>>,
    needs_done: bool,
}

impl Decoder {
    /// `salt` is random, and goes into the ids of calls that need one.
    pub fn new(needs_done: bool, salt: u32) -> Self {
        Self {
            events: sse::Events::default(),
            blocks: Blocks::new(salt),
            template: None,
            unframed: Some(Vec::new()),
            needs_done,
        }
    }

    pub fn take_chunks(&mut self) -> Vec<Chunk> {
        std::mem::take(&mut self.blocks.out.chunks)
    }

    pub fn feed(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        let mut is_done = false;
        self.events.feed(bytes, &mut |name, data| {
            self.unframed = None;
            match (name, data) {
                _ if is_done => Ok(()),
                (b"error", _) => Err(failure::reported(None, data)),
                (b"ping" | b"keepalive" | b"keep-alive" | b"heartbeat", _) | (_, b"null") => Ok(()),
                (_, b"[DONE]") => {
                    is_done = true;
                    self.blocks.finish()
                }
                _ if let Some(delta) = self.template.as_ref().and_then(|last| last.read(data)) => {
                    self.blocks.push_delta(delta)
                }
                _ => {
                    let mut frame = parse(data)?;
                    self.template = Template::of(&mut frame, data);
                    self.blocks.push(frame)
                }
            }
        })?;
        if let Some(body) = &mut self.unframed {
            body.extend_from_slice(bytes);
        }
        let held = self.unframed.as_ref().map_or(self.events.pending(), Vec::len);
        if held > MAX_BYTES && !is_done { Err(too_large()) } else { Ok(()) }
    }

    /// The body has ended cleanly.
    pub fn end(&mut self) -> Result<(), Failure> {
        let unframed = self.unframed.take();
        match unframed.as_deref().map(|body| sse::without_mark(body).trim_ascii()) {
            Some([]) => Err(empty()),
            Some(body) if !sse::could_be_events(body) => self.take_whole(body),
            _ if self.blocks.has_finish_reason() && !self.needs_done => self.blocks.finish(),
            _ => Err(Failure::new("STREAM_CLOSED", "the stream ended before the reply did")),
        }
    }

    /// A server that can't stream sends the completion, or its error, in one piece.
    fn take_whole(&mut self, body: &[u8]) -> Result<(), Failure> {
        match serde_json::from_slice::<Frame>(body) {
            Ok(frame) if frame.is_error() => Err(failure::reported(None, body)),
            Ok(frame) if frame.choices.is_some() => self.blocks.push(frame).and_then(|()| self.blocks.finish()),
            _ => {
                let message = format!("the response is no chat completion, so check the base URL: {}", excerpt(body));
                Err(Failure::new("MALFORMED_RESPONSE", message))
            }
        }
    }
}

fn parse(data: &[u8]) -> Result<Frame<'_>, Failure> {
    match serde_json::from_slice::<Frame>(data) {
        Ok(frame) if frame.is_error() => Err(failure::reported(None, data)),
        Ok(frame) => Ok(frame),
        Err(cause) => {
            Err(Failure::new("MALFORMED_RESPONSE", format!("the stream has a bad event ({cause}): {}", excerpt(data))))
        }
    }
}

fn empty() -> Failure {
    Failure::new("EMPTY_RESPONSE", "the model's reply was empty")
}

fn too_large() -> Failure {
    Failure::new("MALFORMED_RESPONSE", format!("the reply is over {} MiB; set maxTokens lower", MAX_BYTES >> 20))
}
