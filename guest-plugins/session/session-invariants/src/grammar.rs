//! The order of the chunks of one reply.

use dsh_sdk::llm::{Block, Chunk, FinishReason};
use dsh_sdk::session::EventData;
use dsh_session_rules::CheckResult;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Grammar {
    /// The type of each open block, by index.
    open: BTreeMap<u32, String>,
    has_usage: bool,
}

impl Grammar {
    pub fn advance(&mut self, data: &EventData) -> CheckResult {
        match data {
            EventData::AssistantChunk(event) => return self.push(&event.chunk),
            EventData::StepStart(_) => *self = Self::default(),
            _ => {}
        }
        Ok(())
    }

    fn push(&mut self, chunk: &Chunk) -> CheckResult {
        match chunk {
            Chunk::BlockStart(start) => match self.open.insert(start.index, start.block_type.clone()) {
                Some(_) => Err(format!("block {} is open already", start.index)),
                None => Ok(()),
            },
            Chunk::TextDeltas(deltas) => self.expect(deltas.index, "text"),
            Chunk::ReasoningDeltas(deltas) => self.expect(deltas.index, "reasoning"),
            Chunk::ToolCallDeltas(call) => self.expect(call.arguments.index, "tool-call"),
            Chunk::BlockEnd(end) => {
                self.expect(end.index, type_of(&end.block)).inspect(|()| _ = self.open.remove(&end.index))
            }
            Chunk::Usage(_) if self.has_usage => Err("the reply has reported its usage already".into()),
            Chunk::Usage(_) => {
                self.has_usage = true;
                Ok(())
            }
            Chunk::Finish(finish) => match (std::mem::take(self).open.pop_first(), &finish.reason) {
                (None, _) | (_, FinishReason::Error(_) | FinishReason::Aborted(_)) => Ok(()),
                (Some((index, _)), _) => Err(format!("the reply finishes with block {index} open")),
            },
            Chunk::Other(_) => Ok(()),
        }
    }

    fn expect(&self, index: u32, block_type: &str) -> CheckResult {
        match self.open.get(&index) {
            Some(open) if open == block_type => Ok(()),
            _ => Err(format!("no {block_type} block {index} is open")),
        }
    }
}

fn type_of(block: &Block) -> &str {
    match block {
        Block::Text(_) => "text",
        Block::Reasoning(_) => "reasoning",
        Block::ToolCall(_) => "tool-call",
        Block::ToolResult(_) => "tool-result",
        Block::Image(_) => "image",
        Block::Other(other) => &other.kind,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsh_sdk::llm::{BlockEnd, BlockStart, Deltas, Failure, Usage};

    fn verdict(words: &str) -> CheckResult {
        let mut grammar = Grammar::default();
        words.split(' ').try_for_each(|word| {
            grammar.push(&match word {
                "start" => Chunk::BlockStart(BlockStart { index: 0, block_type: "text".into() }),
                "text" => Chunk::TextDeltas(Deltas::new(0, "a")),
                "reasoning" => Chunk::ReasoningDeltas(Deltas::new(0, "a")),
                "end" => Chunk::BlockEnd(BlockEnd { index: 0, block: Block::Text("a".into()) }),
                "stop" => Chunk::finish(FinishReason::Stop),
                "error" => Chunk::failed(Failure::new("SERVER", "")),
                _ => Chunk::Usage(Usage {
                    input_tokens: 1,
                    output_tokens: 1,
                    cache_read_tokens: None,
                    cache_write_tokens: None,
                    reasoning_tokens: None,
                    extra: None,
                }),
            })
        })
    }

    #[test]
    fn blocks_are_opened_before_use_and_closed_unless_the_reply_fails() {
        assert_eq!(verdict("start text usage error start text end usage stop"), Ok(()));
        for (words, why) in [
            ("text", "no text block 0 is open"),
            ("start reasoning", "no reasoning block 0 is open"),
            ("start end end", "no text block 0 is open"),
            ("start start", "block 0 is open already"),
            ("usage usage", "the reply has reported its usage already"),
            ("start text stop", "the reply finishes with block 0 open"),
        ] {
            assert_eq!(verdict(words), Err(why.into()), "{words}");
        }
    }
}
