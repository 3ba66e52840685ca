//! Builds a reply from its chunks, more leniently than the stream grammar asks of adapters.

use dsh_sdk::llm::{Block, Chunk, Finish, FinishReason, ToolCallBlock, Usage};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Assembler {
    /// The blocks, in the order they were first seen.
    parts: Vec<Part>,
    position_by_index: BTreeMap<u32, usize>,
    usage: Option<Usage>,
    finish: Option<Finish>,
}

struct Part {
    index: u32,
    /// Absent for a type that has no deltas, until it ends.
    block: Option<Block>,
    ended: bool,
}

#[derive(Debug, PartialEq)]
pub struct Reply {
    pub blocks: Vec<Block>,
    pub usage: Option<Usage>,
    pub reason: FinishReason,
    pub replay_state: Option<String>,
    /// The tool of the last call, if the token limit made the reply lose its calls.
    pub cut_call: Option<String>,
}

impl Assembler {
    pub fn is_finished(&self) -> bool {
        self.finish.is_some()
    }

    pub fn push(&mut self, chunk: &Chunk) {
        match chunk {
            Chunk::BlockStart(start) => _ = self.open(start.index, &start.block_type),
            Chunk::TextDeltas(deltas) => {
                if let Some(Block::Text(text)) = self.open(deltas.index, "text") {
                    text.push_str(&deltas.text);
                }
            }
            Chunk::ReasoningDeltas(deltas) => {
                if let Some(Block::Reasoning(text)) = self.open(deltas.index, "reasoning") {
                    text.push_str(&deltas.text);
                }
            }
            Chunk::ToolCallDeltas(deltas) => {
                if let Some(Block::ToolCall(call)) = self.open(deltas.arguments.index, "tool-call") {
                    set_if_empty(&mut call.id, &deltas.id);
                    set_if_empty(&mut call.name, deltas.name.as_deref().unwrap_or_default());
                    call.arguments.push_str(&deltas.arguments.text);
                }
            }
            Chunk::BlockEnd(end) => {
                let part = self.part(end.index, "");
                if !part.ended {
                    (part.block, part.ended) = (Some(end.block.clone()), true);
                }
            }
            Chunk::Usage(usage) => self.usage = Some(usage.clone()),
            Chunk::Finish(finish) => _ = self.finish.get_or_insert_with(|| finish.clone()),
            Chunk::Other(_) => {}
        }
    }

    fn part(&mut self, index: u32, block_type: &str) -> &mut Part {
        let place = *self.position_by_index.entry(index).or_insert_with(|| {
            let block = match block_type {
                "text" => Some(Block::Text(String::new())),
                "reasoning" => Some(Block::Reasoning(String::new())),
                "tool-call" => {
                    Some(Block::ToolCall(ToolCallBlock { id: "".into(), name: "".into(), arguments: "".into() }))
                }
                _ => None,
            };
            self.parts.push(Part { index, block, ended: false });
            self.parts.len() - 1
        });
        &mut self.parts[place]
    }

    fn open(&mut self, index: u32, block_type: &str) -> Option<&mut Block> {
        Some(self.part(index, block_type)).filter(|part| !part.ended)?.block.as_mut()
    }

    pub fn finish(self) -> Reply {
        let Finish { reason, replay_state } =
            self.finish.unwrap_or(Finish { reason: FinishReason::Stop, replay_state: None });
        let (mut blocks, mut ids) = (Vec::new(), BTreeSet::new());
        for Part { index, block, .. } in self.parts {
            let Some(mut block) = block else { continue };
            if let Block::ToolCall(call) = &mut block {
                set_if_empty(&mut call.id, &format!("call-{index}"));
                while !ids.insert(call.id.clone()) {
                    call.id += &format!("-{index}");
                }
            }
            blocks.push(block);
        }
        let keep = |block: &Block| reason != FinishReason::MaxTokens || !matches!(block, Block::ToolCall(_));
        let kept: Vec<bool> = blocks.iter().map(keep).collect();
        let dropped = blocks.extract_if(.., |block| !keep(block)).last();
        let cut_call = if let Some(Block::ToolCall(call)) = dropped { Some(call.name) } else { None };
        let replay_state = replay_state.and_then(|state| align(&state, &kept));
        Reply { blocks, usage: self.usage, replay_state, reason, cut_call }
    }
}

impl Reply {
    /// Keeps the text and reasoning of an aborted reply, and drops its calls.
    pub fn interrupted(mut self) -> Self {
        self.blocks
            .retain(|block| matches!(block, Block::Text(text) | Block::Reasoning(text) if !text.trim().is_empty()));
        Self { replay_state: None, ..self }
    }
}

fn set_if_empty(field: &mut String, value: &str) {
    if field.is_empty() {
        field.push_str(value);
    }
}

/// Drops the entries of dropped blocks from an adapter's replay state. A state without exactly one entry for each block
/// is discarded.
fn align(state: &str, kept: &[bool]) -> Option<String> {
    let mut state: Value = serde_json::from_str(state).ok()?;
    if let Some(entries) = state.get_mut("blocks") {
        let mut kept =
            Some(kept.iter()).filter(|kept| entries.as_array().is_some_and(|all| all.len() == kept.len()))?;
        entries.as_array_mut()?.retain(|_| kept.next() == Some(&true));
    }
    Some(state.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsh_sdk::llm::{BlockEnd, CallDeltas, Deltas};

    fn text(index: u32, text: &str) -> Chunk {
        Chunk::TextDeltas(Deltas::new(index, text))
    }

    fn call(index: u32, id: &str, arguments: &str) -> Chunk {
        Chunk::ToolCallDeltas(CallDeltas {
            id: id.into(),
            name: Some("f".into()),
            arguments: Deltas::new(index, arguments),
        })
    }

    fn called(id: &str, arguments: &str) -> Block {
        Block::ToolCall(ToolCallBlock { id: id.into(), name: "f".into(), arguments: arguments.into() })
    }

    fn finish(reason: FinishReason, state: &str) -> Chunk {
        Chunk::Finish(Finish { reason, replay_state: Some(state.into()) })
    }

    fn assemble(chunks: &[Chunk]) -> Reply {
        let mut assembler = Assembler::default();
        chunks.iter().for_each(|chunk| assembler.push(chunk));
        assembler.finish()
    }

    #[test]
    fn blocks_interleave_in_first_seen_order_and_no_finish_means_stop() {
        let reply = assemble(&[text(7, "a"), call(2, "c", "{"), text(7, "b"), call(2, "", "}")]);
        assert_eq!(
            (reply.blocks, reply.reason),
            (vec![Block::Text("ab".into()), called("c", "{}")], FinishReason::Stop)
        );
    }

    #[test]
    fn the_first_end_of_a_block_is_final() {
        let end = |text: &str| Chunk::BlockEnd(BlockEnd { index: 0, block: Block::Text(text.into()) });
        assert_eq!(
            assemble(&[text(0, "x"), end("first"), text(0, "y"), end("second")]).blocks,
            [Block::Text("first".into())]
        );
    }

    #[test]
    fn every_call_gets_an_id_of_its_own() {
        let reply = assemble(&[call(0, "", ""), call(1, "same", ""), call(2, "same", "")]);
        assert_eq!(reply.blocks, [called("call-0", ""), called("same", ""), called("same-2", "")]);
    }

    #[test]
    fn the_token_limit_drops_calls_with_their_replay_entries() {
        let reply =
            assemble(&[call(0, "c", "{}"), text(1, "t"), finish(FinishReason::MaxTokens, r#"{"blocks":[0,1]}"#)]);
        assert_eq!(
            (reply.blocks, reply.replay_state),
            (vec![Block::Text("t".into())], Some(r#"{"blocks":[1]}"#.into()))
        );
    }

    #[test]
    fn replay_state_of_the_wrong_length_is_discarded() {
        assert_eq!(assemble(&[text(0, "t"), finish(FinishReason::Stop, r#"{"blocks":[]}"#)]).replay_state, None);
    }

    #[test]
    fn an_interrupted_reply_keeps_only_its_words() {
        let reply = assemble(&[text(0, " \n"), call(1, "c", "{}"), text(2, "so far")]).interrupted();
        assert_eq!(reply.blocks, [Block::Text("so far".into())]);
    }
}
