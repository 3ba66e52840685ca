//! Turns frames into chunks. No block ends before the reply does, so a partial tool call is never reported as complete.

use super::calls::{Calls, Fragment};
use super::frame::{CallDelta, Delta, Frame};
use super::think_tags::ThinkTags;
use crate::replay::{ReasoningField, ReplayState};
use dsh_llm_wire::failure;
use dsh_llm_wire::reply::{Output, TextBuffer, check_answer, check_size};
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
    replay_state: ReplayState,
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
            replay_state: ReplayState::default(),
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

    /// Adds a delta that has only this text, as content or in a field of reasoning.
    pub fn push_text(&mut self, text: &[u8], reasoning: Option<ReasoningField>) -> Result<(), Failure> {
        match reasoning {
            Some(field) => self.push_reasoning(text, field),
            None => self.push_content(text, false),
        }
        self.bytes += text.len();
        check_size(self.bytes, self.calls.all.len())
    }

    fn push_delta(&mut self, delta: Delta) -> Result<(), Failure> {
        // Servers that send both fields send the same text in each.
        let is_plain = delta.reasoning_content.0.is_empty() && !delta.reasoning.0.is_empty();
        let reasoning = if is_plain { &delta.reasoning.0 } else { &delta.reasoning_content.0 };
        let text = if delta.content.text.0.is_empty() { &delta.refusal.0 } else { &delta.content.text.0 };
        self.push_reasoning(reasoning, if is_plain { ReasoningField::Reasoning } else { ReasoningField::default() });
        self.push_reasoning(delta.content.thinking.as_bytes(), ReasoningField::ContentList);
        for detail in delta.reasoning_details.into_iter().flatten() {
            self.bytes +=
                detail.as_object().into_iter().flatten().filter_map(|(_, v)| v.as_str()).map(str::len).sum::<usize>();
            self.replay_state.push_detail(detail);
        }
        self.replay_state.extra_content.extend(delta.extra_content.map(|content| (String::new(), content)));
        self.push_content(text, delta.tool_calls.as_ref().is_some_and(|calls| !calls.is_empty()));
        self.bytes += reasoning.len() + text.len() + delta.content.thinking.len();
        for call in delta.tool_calls.into_iter().flatten().flatten() {
            self.push_call(call);
            check_size(self.bytes, self.calls.all.len())?;
        }
        check_size(self.bytes, self.calls.all.len())
    }

    fn push_reasoning(&mut self, delta: &[u8], field: ReasoningField) {
        if !delta.is_empty() && self.reasoning.block.is_none() {
            self.replay_state.response.reasoning_field = field;
        }
        self.reasoning.push(delta, &mut self.out, "reasoning", Chunk::ReasoningDeltas);
    }

    fn push_content(&mut self, content: &[u8], is_last: bool) {
        if self.think_tags.is_done() {
            return self.text.push(content, &mut self.out, "text", Chunk::TextDeltas);
        }
        let (reasoning, text) = self.think_tags.split(content, is_last);
        self.push_reasoning(&reasoning, ReasoningField::Content);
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
        self.replay_state.extra_content.extend(delta.extra_content.map(|content| (call.id.clone(), content)));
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
        let replay_state = self.replay_state.encode();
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
        let has_calls = self.calls.all.iter().any(|call| call.block.is_some());
        check_answer(has_calls, [self.text.text.text.as_str()]).map(|()| reason)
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
    let written = wire["prompt_tokens_details"]["cache_write_tokens"].as_u64();
    let (input, output) = (prompt.unwrap_or(0), completion.unwrap_or(0));
    // Google and xAI count reasoning only in the total.
    let uncounted = wire["total_tokens"].as_u64().filter(|_| prompt.is_some()).unwrap_or(0).saturating_sub(input);
    let mut usage = prompt.or(completion).map(|_| Usage {
        input_tokens: input.saturating_sub(cached.unwrap_or(0)).saturating_sub(written.unwrap_or(0)),
        output_tokens: output.max(uncounted),
        cache_read_tokens: cached,
        cache_write_tokens: written,
        reasoning_tokens: wire["completion_tokens_details"]["reasoning_tokens"].as_u64(),
        extra: None,
    })?;
    // OpenRouter says what it charged.
    wire["cost"].as_f64().filter(|cost| *cost > 0.0).into_iter().for_each(|cost| usage.set_cost_usd(cost));
    Some(usage)
}
