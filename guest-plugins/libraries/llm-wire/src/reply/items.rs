//! Assembles a reply whose server announces the start of each block. No block ends before the reply does, so a partial
//! tool call is never reported as complete.

use super::{Output, TextBuffer, check_size, generate_call_id};
use crate::failure;
use crate::replay::{BlockState, Origin};
use dsh_sdk::llm::{Block, BlockEnd, Chunk, Failure, Finish, FinishReason, ToolCallBlock, Usage};
use serde::de::IgnoredAny;

/// No real reply comes near this limit. It bounds the search for an item.
const MAX_ITEMS: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Reasoning,
    Call,
}

pub struct Item {
    pub kind: Kind,
    /// The server's index for the item, which may be missing or shared with another item.
    pub index: Option<u64>,
    /// The server's id for the item, where that differs from the call id.
    pub wire_id: String,
    pub name: String,
    pub content: TextBuffer,
    pub state: BlockState,
    /// Whether the server has said that the item is complete.
    pub closed: bool,
    call_id: String,
    /// The index of the item's block. A text item gets one only once it has some text.
    block: Option<u32>,
}

pub struct Items {
    pub out: Output,
    pub all: Vec<Item>,
    pub usage: Option<Usage>,
    origin: Origin,
    salt: u32,
    bytes: usize,
    calls: usize,
}

impl Items {
    /// `salt` is random, and goes into the ids of calls that need one.
    pub fn new(origin: Origin, salt: u32) -> Self {
        Self { out: Output::default(), all: Vec::new(), usage: None, origin, salt, bytes: 0, calls: 0 }
    }

    /// Adds an item and returns its position.
    pub fn start(&mut self, kind: Kind, index: Option<u64>) -> Result<usize, Failure> {
        if self.all.len() == MAX_ITEMS {
            return Err(Failure::new("MALFORMED_RESPONSE", format!("the reply has over {MAX_ITEMS} blocks")));
        }
        let block = match kind {
            Kind::Text => None,
            Kind::Reasoning => Some(self.out.open("reasoning")),
            Kind::Call => Some(self.out.open("tool-call")),
        };
        let (wire_id, name, call_id, content, state) = Default::default();
        self.all.push(Item { kind, index, wire_id, name, content, state, closed: false, call_id, block });
        Ok(self.all.len() - 1)
    }

    pub fn start_call(&mut self, index: Option<u64>, id: &str, name: &str) -> Result<usize, Failure> {
        let is_usable = !id.trim().is_empty() && self.all.iter().all(|item| item.call_id != id);
        let id = if is_usable { id.into() } else { generate_call_id(self.salt, self.calls) };
        self.calls += 1;
        self.add_size(id.len() + name.len())?;
        let at = self.start(Kind::Call, index)?;
        self.out.push_arguments(self.out.opened - 1, &id, name, "");
        (self.all[at].call_id, self.all[at].name) = (id, name.into());
        Ok(at)
    }

    /// Returns the latest item of this kind that `index` could refer to.
    pub fn find(&self, kind: Kind, index: Option<u64>) -> Option<usize> {
        self.all.iter().rposition(|item| item.kind == kind && item.matches_index(index))
    }

    /// Like `find`, but starts a text or reasoning item that the server never announced.
    pub fn find_or_start(&mut self, kind: Kind, index: Option<u64>) -> Result<usize, Failure> {
        self.find(kind, index).map_or_else(|| self.start(kind, index), Ok)
    }

    pub fn push(&mut self, at: usize, delta: &[u8]) -> Result<(), Failure> {
        let item = &mut self.all[at];
        let added = item.content.push(delta);
        if !added.is_empty() {
            let index = *item.block.get_or_insert_with(|| self.out.open("text"));
            match item.kind {
                Kind::Text => self.out.push_text(index, added, Chunk::TextDeltas),
                Kind::Reasoning => self.out.push_text(index, added, Chunk::ReasoningDeltas),
                Kind::Call => self.out.push_arguments(index, &item.call_id, &item.name, added),
            }
        }
        self.add_size(delta.len())
    }

    /// Takes the item's full content as the server states it, which overrides the deltas.
    pub fn set_content(&mut self, at: usize, whole: &str) -> Result<(), Failure> {
        match whole.strip_prefix(&self.all[at].content.text) {
            Some(rest) => self.push(at, rest.as_bytes()),
            None if whole.is_empty() => Ok(()),
            None => {
                self.all[at].content.text = whole.into();
                self.add_size(whole.len())
            }
        }
    }

    /// Counts bytes that are kept beside the content, such as signatures, towards the reply's size limit.
    pub fn add_size(&mut self, bytes: usize) -> Result<(), Failure> {
        self.bytes += bytes;
        check_size(self.bytes, self.calls)
    }

    /// Ends every block and then the reply. On a failure, the caller writes the finish.
    pub fn finish(&mut self, reason: Result<FinishReason, Failure>) -> Result<(), Failure> {
        let ending = reason.and_then(|reason| self.check(reason)).map(|reason| {
            let replay_state = Some(self.end_blocks(&reason));
            Finish { reason, replay_state }
        });
        self.out.chunks.extend(self.usage.take().map(Chunk::Usage));
        self.out.chunks.push(Chunk::Finish(ending?));
        Ok(())
    }

    fn check(&self, reason: FinishReason) -> Result<FinishReason, Failure> {
        match reason {
            FinishReason::MaxTokens => Ok(reason),
            _ if self.all.iter().any(Item::is_partial_call) => Err(failure::truncated()),
            _ => {
                let texts = self.all.iter().filter(|item| item.kind != Kind::Reasoning);
                super::check_answer(self.calls > 0, texts.map(|item| item.content.text.as_str()))?;
                Ok(if self.calls > 0 { FinishReason::ToolCalls } else { FinishReason::Stop })
            }
        }
    }

    /// Ends every block and returns the replay state.
    fn end_blocks(&mut self, reason: &FinishReason) -> String {
        self.all.retain(|item| item.block.is_some());
        self.all.sort_by_key(|item| item.block);
        let blocks: Vec<_> = self.all.drain(..).map(Item::into_block).collect();
        let state = self.origin.encode_state(&blocks, reason);
        self.out.chunks.extend((0..).zip(blocks).map(|(index, (block, _))| Chunk::BlockEnd(BlockEnd { index, block })));
        state
    }
}

impl Item {
    pub fn matches_index(&self, index: Option<u64>) -> bool {
        index.is_none() || self.index.is_none() || self.index == index
    }

    fn is_partial_call(&self) -> bool {
        self.kind == Kind::Call && !self.closed && serde_json::from_str::<IgnoredAny>(&self.content.text).is_err()
    }

    fn into_block(self) -> (Block, BlockState) {
        let text = self.content.text;
        let block = match self.kind {
            Kind::Text => Block::Text(text),
            Kind::Reasoning => Block::Reasoning(text),
            Kind::Call => {
                let arguments = if text.is_empty() { "{}".into() } else { text };
                Block::ToolCall(ToolCallBlock { id: self.call_id, name: self.name, arguments })
            }
        };
        (block, self.state)
    }
}
