//! Turns the events of a response into chunks.

mod blocks;
mod calls;
mod content;
mod frame;
mod template;
#[cfg(test)]
mod tests;
mod think_tags;

use blocks::Blocks;
use dsh_llm_wire::reply::Output;
use dsh_llm_wire::{EventParser, failure};
use dsh_sdk::llm::Failure;
use frame::Frame;
use template::Template;

pub struct Events {
    blocks: Blocks,
    template: Option<Template>,
    needs_done: bool,
}

impl Events {
    /// `salt` is random, and goes into the ids of calls that need one.
    pub fn new(needs_done: bool, salt: u32) -> Self {
        Self { blocks: Blocks::new(salt), template: None, needs_done }
    }
}

impl EventParser for Events {
    fn output(&mut self) -> &mut Output {
        &mut self.blocks.out
    }

    fn event(&mut self, _: &[u8], data: &[u8]) -> Result<(), Failure> {
        if data == b"[DONE]" {
            return self.blocks.finish();
        }
        let frame: Frame = serde_json::from_slice(data).map_err(|cause| failure::bad_event(&cause, data))?;
        if frame.is_error() {
            return Err(failure::reported(None, data));
        }
        self.template = Template::from_frame(&frame, data).or(self.template.take());
        self.blocks.push(frame)
    }

    fn read_ahead<'a>(&mut self, mut stream: &'a [u8]) -> Result<&'a [u8], Failure> {
        while let Some(template) = &self.template
            && let Some((text, rest)) = template.read(stream)
        {
            self.blocks.push_text(text, template.reasoning)?;
            stream = rest;
        }
        Ok(stream)
    }

    fn end(&mut self) -> Result<(), Failure> {
        if self.blocks.has_finish_reason() && !self.needs_done {
            self.blocks.finish()
        } else {
            Err(failure::truncated())
        }
    }

    fn unstreamed(&mut self, body: &[u8]) -> Result<(), Failure> {
        match serde_json::from_slice::<Frame>(body) {
            Ok(frame) if frame.is_error() => Err(failure::reported(None, body)),
            Ok(frame) if frame.choices.is_some() => self.blocks.push(frame).and_then(|()| self.blocks.finish()),
            _ => Err(failure::unexpected_body("chat completion", body)),
        }
    }
}
