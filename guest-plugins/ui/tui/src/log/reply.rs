//! The reply that the model is writing.

use super::Entry;
use crate::text::stream::Stream;
use dsh_sdk::llm::{Block, Chunk, Deltas};
use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Reasoning,
}

#[derive(Default)]
pub struct OpenReply {
    /// At most one of these two has any text: that of the block that was written to last.
    pub text: Stream,
    pub reasoning: String,
    /// The tool whose arguments are being written, and their size so far.
    pub call: Option<(String, usize)>,
    current: Option<u32>,
    /// All that has streamed, by the index of its block.
    blocks: BTreeMap<u32, (Kind, String)>,
}

impl OpenReply {
    pub(super) fn add(&mut self, chunk: Chunk, entries: &mut Vec<Entry>) {
        match chunk {
            Chunk::TextDeltas(Deltas { index, text, .. }) => self.push(Kind::Text, index, &text, entries),
            Chunk::ReasoningDeltas(Deltas { index, text, .. }) => self.push(Kind::Reasoning, index, &text, entries),
            Chunk::ToolCallDeltas(deltas) => {
                let (name, bytes) = self.call.take().unwrap_or_default();
                self.call = Some((deltas.name.unwrap_or(name), bytes + deltas.arguments.text.len()));
            }
            _ => {}
        }
    }

    /// Adds what the whole message has beyond the chunks, since a page leaves out the chunks of a reply that has ended.
    pub(super) fn complete(&mut self, content: Vec<Block>, entries: &mut Vec<Entry>) {
        let mut streamed = std::mem::take(&mut self.blocks);
        let mut unused = streamed.keys().max().map_or(0, |last| last.saturating_add(1));
        for block in content {
            let (kind, whole) = match &block {
                Block::Text(text) => (Kind::Text, text.trim_start()),
                Block::Reasoning(text) => (Kind::Reasoning, text.trim_start()),
                _ => continue,
            };
            let is_start =
                |_: &u32, (other, start): &mut (Kind, String)| *other == kind && whole.starts_with(start.trim());
            let (index, shown) = match streamed.extract_if(.., is_start).next() {
                Some((index, (_, start))) => (index, start.trim_start().len()),
                None => (unused, 0),
            };
            unused = unused.saturating_add(1);
            self.push(kind, index, whole.get(shown..).unwrap_or_default(), entries);
        }
        self.end(entries);
    }

    pub fn end(&mut self, entries: &mut Vec<Entry>) {
        self.end_block(entries);
        *self = Self::default();
    }

    fn push(&mut self, kind: Kind, index: u32, text: &str, entries: &mut Vec<Entry>) {
        if text.is_empty() {
            return;
        }
        if self.current.replace(index) != Some(index) {
            self.end_block(entries);
        }
        self.blocks.entry(index).or_insert((kind, String::new())).1.push_str(text);
        match kind {
            Kind::Text => self.text.push(text),
            Kind::Reasoning => self.reasoning.push_str(text),
        }
    }

    fn end_block(&mut self, entries: &mut Vec<Entry>) {
        let (text, reasoning) = (std::mem::take(&mut self.text), std::mem::take(&mut self.reasoning));
        entries.extend((!reasoning.trim().is_empty()).then_some(Entry::Reasoning(reasoning)));
        entries.extend((!text.text().trim().is_empty()).then_some(Entry::Reply(text)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_message_adds_only_what_did_not_stream() {
        let chunks = [Chunk::ReasoningDeltas(Deltas::new(0, "Hm.")), Chunk::TextDeltas(Deltas::new(1, "\nThe "))];
        for streamed in 0..=chunks.len() {
            let (mut reply, mut entries) = (OpenReply::default(), Vec::new());
            chunks[..streamed].iter().for_each(|chunk| reply.add(chunk.clone(), &mut entries));
            reply.complete(vec![Block::Reasoning("Hm.".into()), Block::Text("\nThe end.".into())], &mut entries);
            let [Entry::Reasoning(reasoning), Entry::Reply(text)] = &entries[..] else { panic!("{streamed}") };
            assert_eq!((&**reasoning, text.text().trim()), ("Hm.", "The end."));
        }
    }
}
