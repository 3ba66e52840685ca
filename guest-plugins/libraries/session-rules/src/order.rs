//! How turns, steps, calls and results must follow each other.

use crate::{CheckResult, require};
use dsh_sdk::llm::{Block, Source};
use dsh_sdk::session::{EventData, Position, SurfaceOp, ToolResult};

/// The error code of the one kind of result that needs no logged call.
pub const TOOL_NOT_STARTED: &str = "TOOL_NOT_STARTED";

/// The state of a log after the events seen so far.
#[derive(Default)]
pub struct Order {
    /// The last turn to start, and the last step to start in it.
    turn: u32,
    step: u32,
    in_turn: bool,
    in_step: bool,
    unanswered: Vec<String>,
}

impl Order {
    /// Advances past the event even if it breaks a rule, so that each violation is reported once.
    pub fn advance(&mut self, data: &EventData, surface: Option<SurfaceOp>) -> CheckResult {
        match data {
            EventData::TurnStart(turn) => {
                let verdict = require(!self.in_turn, "the turn before it has not ended");
                let verdict = verdict.and(follows("turn", self.turn, *turn));
                *self = Self { turn: *turn, in_turn: true, ..Self::default() };
                verdict
            }
            EventData::TurnEnd(end) => {
                let verdict = self.require_open_turn(end.turn).and(require(!self.in_step, "a step is still open"));
                (self.in_turn, self.in_step) = (false, false);
                verdict
            }
            EventData::StepStart(at) => {
                let verdict = self.require_open_turn(at.turn);
                let verdict = verdict.and(require(!self.in_step, "the step before it has not ended"));
                let verdict = verdict.and(follows("step", self.step, at.step));
                *self = Self { turn: at.turn, step: at.step, in_turn: true, in_step: true, unanswered: Vec::new() };
                verdict
            }
            EventData::StepEnd(at) => {
                let verdict = self.require_open_step(*at);
                self.in_step = false;
                verdict
            }
            EventData::AssistantChunk(chunk) => self.require_open_step(chunk.at),
            EventData::AssistantMessage(reply) => self.require_open_step(reply.at),
            EventData::ToolCall(call) => {
                self.unanswered.push(call.call.id.clone());
                self.require_open_step(call.at)
            }
            EventData::ToolResult(result) if surface == Some(SurfaceOp::Append) => {
                self.require_open_step(result.at).and(self.answer(result))
            }
            EventData::ToolResult(_)
            | EventData::TodoWrite(_)
            | EventData::RequestHeader(_)
            | EventData::RequestContext(_) => require(self.in_turn, "no turn is open"),
            EventData::UserMessage(_) | EventData::EndSeed | EventData::InboxSpliced(_) | EventData::Other(_) => Ok(()),
        }
    }

    fn require_open_turn(&self, turn: u32) -> CheckResult {
        require(self.in_turn, "no turn is open")?;
        if turn == self.turn { Ok(()) } else { Err(format!("it names turn {turn}, but turn {} is open", self.turn)) }
    }

    fn require_open_step(&self, Position { turn, step }: Position) -> CheckResult {
        self.require_open_turn(turn)?;
        require(self.in_step, "no step is open")?;
        if step == self.step { Ok(()) } else { Err(format!("it names step {step}, but step {} is open", self.step)) }
    }

    fn answer(&mut self, result: &ToolResult) -> CheckResult {
        let Source::Tool(id) = &result.message.source else { return Ok(()) };
        if let Some(index) = self.unanswered.iter().position(|call| call == id) {
            self.unanswered.remove(index);
            return Ok(());
        }
        let is_error = matches!(result.message.content.first(), Some(Block::ToolResult(block)) if block.is_error);
        let never_began = is_error && result.error.as_ref().is_some_and(|error| error.code == TOOL_NOT_STARTED);
        if never_began { Ok(()) } else { Err(format!("this step has no unanswered call {id}")) }
    }
}

fn follows(what: &str, last: u32, number: u32) -> CheckResult {
    let expected = u64::from(last) + 1;
    if expected == u64::from(number) { Ok(()) } else { Err(format!("{what} {expected} is due, not {what} {number}")) }
}
