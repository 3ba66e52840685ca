//! Turns frames into chunks. No block ends before the reply does, so a partial tool call is never reported as complete.

use super::calls::{Calls, Fragment};
use super::frame::{CallDelta, Delta, Frame};
use super::think_tags::ThinkTags;
use crate::{INLINE_REASONING, PLAIN_REASONING_FIELD};
use dsh_llm_wire::failure;
use dsh_llm_wire::reply::{Output, TextBuffer, check_size};
use dsh_sdk::llm::{Block, BlockEnd, Chunk, Deltas, Failure, Finish, FinishReason, ToolCallBlock, Usage};
use serde_json::Value;

pub struct Blocks {
    pub out: Output,
    reasoning: TextBlock,
    text: TextBlock,
    calls: Calls,
    bytes: usize,
    usage: Option<Usage>,
    finish_reason: String,
    think_tags: ThinkTags,
    /// Says where the reasoning came, if not in `reasoning_content`.
    replay_state: Option<&'static str>,
}

#[derive(Default)]
struct TextBlock {
    block: Option<u32>,
    text: TextBuffer,
}

impl TextBlock {
    fn push(&mut self, delta: &[u8], out: &mut Output, block_type: &str, chunk: fn(Deltas) -> Chunk) {
        let delta = if delta.is_empty() { "" } else { self.text.push(delta) };
        if delta.is_empty() {
            return;
        }
        let index = *self.block.get_or_insert_with(|| out.open(block_type));
        out.push_text(index, delta, chunk);
    }
}

impl Blocks {
    pub fn new(salt: u32) -> Self {
        Self {
            out: Output::default(),
            reasoning: TextBlock::default(),
            text: TextBlock::default(),
            calls: Calls::new(salt),
            bytes: 0,
            usage: None,
            finish_reason: String::new(),
            think_tags: ThinkTags::default(),
            replay_state: None,
        }
    }

    pub fn has_finish_reason(&self) -> bool {
        !self.finish_reason.is_empty()
    }

    pub fn push(&mut self, frame: Frame) -> Result<(), Failure> {
        if let Some(usage) = frame.usage.as_ref().and_then(usage) {
            self.usage = Some(usage);
        }
        let Some(choice) = frame.choices.and_then(|first| first.0) else { return Ok(()) };
        if !choice.finish_reason.0.is_empty() {
            self.finish_reason = String::from_utf8_lossy(&choice.finish_reason.0).into();
        }
        // A whole `message` is ignored after deltas, because it only repeats them.
        match choice.delta.or(choice.message.filter(|_| self.out.opened == 0)) {
            Some(delta) => self.push_delta(delta),
            None => Ok(()),
        }
    }

    pub fn push_delta(&mut self, delta: Delta) -> Result<(), Failure> {
        // Servers that send both fields send the same text in each.
        let is_plain = delta.reasoning_content.0.is_empty() && !delta.reasoning.0.is_empty();
        let reasoning = if is_plain { &delta.reasoning.0 } else { &delta.reasoning_content.0 };
        let text = if delta.content.0.is_empty() { &delta.refusal.0 } else { &delta.content.0 };
        self.replay_state = self.replay_state.or(is_plain.then_some(PLAIN_REASONING_FIELD));
        self.reasoning.push(reasoning, &mut self.out, "reasoning", Chunk::ReasoningDeltas);
        self.push_content(text, delta.tool_calls.as_ref().is_some_and(|calls| !calls.is_empty()));
        self.bytes += reasoning.len() + text.len();
        for call in delta.tool_calls.into_iter().flatten().flatten() {
            self.push_call(call);
            check_size(self.bytes, self.calls.all.len())?;
        }
        check_size(self.bytes, self.calls.all.len())
    }

    fn push_content(&mut self, content: &[u8], is_last: bool) {
        if self.think_tags.is_done() {
            return self.text.push(content, &mut self.out, "text", Chunk::TextDeltas);
        }
        let (reasoning, text) = self.think_tags.split(content, is_last);
        self.replay_state = self.replay_state.or((!reasoning.is_empty()).then_some(INLINE_REASONING));
        self.reasoning.push(&reasoning, &mut self.out, "reasoning", Chunk::ReasoningDeltas);
        self.text.push(&text, &mut self.out, "text", Chunk::TextDeltas);
    }

    fn push_call(&mut self, delta: CallDelta) {
        let function = delta.function.unwrap_or_default();
        let fragment = Fragment {
            index: &delta.index.0,
            id: &delta.id.0,
            name: &function.name.0,
            arguments: &function.arguments.0,
        };
        self.bytes += fragment.arguments.len();
        let Some(call) = self.calls.assign(&fragment) else { return };
        let added = call.arguments.push(fragment.arguments);
        if added.is_empty() && (call.block.is_some() || call.name.is_empty()) {
            return;
        }
        let index = *call.block.get_or_insert_with(|| self.out.open("tool-call"));
        self.out.push_arguments(index, &call.id, &call.name, added);
    }

    /// Ends every block and then the reply. On a failure, the caller writes the finish.
    pub fn finish(&mut self) -> Result<(), Failure> {
        self.push_content(&[], true);
        let reason = self.reason();
        if reason.is_ok() {
            self.end_blocks();
        }
        self.out.chunks.extend(self.usage.take().map(Chunk::Usage));
        let replay_state = self.replay_state.map(String::from);
        self.out.chunks.push(Chunk::Finish(Finish { reason: reason?, replay_state }));
        Ok(())
    }

    fn reason(&self) -> Result<FinishReason, Failure> {
        let reason = match self.finish_reason.as_str() {
            "" | "stop" | "eos" | "end_turn" => FinishReason::Stop,
            "tool_calls" => FinishReason::ToolCalls,
            "length" => return Ok(FinishReason::MaxTokens),
            other => return Err(failure::stopped_early(other)),
        };
        if self.out.opened == 0 { Err(failure::empty()) } else { Ok(reason) }
    }

    fn end_blocks(&mut self) {
        let mut blocks = vec![None; self.out.opened as usize];
        let mut end = |index: Option<u32>, block| {
            if let Some(index) = index {
                blocks[index as usize] = Some(Chunk::BlockEnd(BlockEnd { index, block }));
            }
        };
        end(self.reasoning.block, Block::Reasoning(std::mem::take(&mut self.reasoning.text.text)));
        end(self.text.block, Block::Text(std::mem::take(&mut self.text.text.text)));
        for call in self.calls.all.drain(..) {
            let block = ToolCallBlock { id: call.id, name: call.name, arguments: call.arguments.text };
            end(call.block, Block::ToolCall(block));
        }
        self.out.chunks.extend(blocks.into_iter().flatten());
    }
}

fn usage(wire: &Value) -> Option<Usage> {
    let (prompt, completion) = (wire["prompt_tokens"].as_u64(), wire["completion_tokens"].as_u64());
    let cached = wire["prompt_tokens_details"]["cached_tokens"].as_u64().or(wire["prompt_cache_hit_tokens"].as_u64());
    prompt.or(completion).map(|_| Usage {
        input_tokens: prompt.unwrap_or(0).saturating_sub(cached.unwrap_or(0)),
        output_tokens: completion.unwrap_or(0),
        cache_read_tokens: cached,
        cache_write_tokens: None,
        reasoning_tokens: wire["completion_tokens_details"]["reasoning_tokens"].as_u64(),
        extra: None,
    })
}
