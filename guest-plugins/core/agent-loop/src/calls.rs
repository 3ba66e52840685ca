//! Runs a step's tool calls through the registry, and logs each call and its result.

use crate::pool::{self, Stages};
use crate::turn::Turn;
use dsh_sdk::agent::agents;
use dsh_sdk::llm::{Block, Message, Role, Source, ToolCallBlock, ToolResultBlock};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{Draft, EventData, InboxQueue, Position, SeqRange, ToolCall, ToolResult};
use dsh_sdk::tools::{Call, Outcome, admitted, executor};
use dsh_sdk::warn;
use std::cell::Cell;
use std::rc::Rc;

pub struct StepCalls<'a> {
    turn: &'a Turn<'a>,
    at: Position,
    /// The seq of the first call, from when it was logged with the reply until it starts.
    first_seq: Cell<Option<u64>>,
    /// How many of the calls have no result yet.
    unanswered: Cell<usize>,
    concluded: Cell<bool>,
    /// How many of the calls did nothing but read files.
    file_reads: Cell<usize>,
}

/// What the next step's proposal says about the calls of a step.
#[derive(Default)]
pub struct PreviousCalls {
    pub calls: Vec<ToolCallBlock>,
    pub only_read_files: bool,
}

/// A call that is in the log.
pub struct LoggedCall {
    id: String,
    seq: u64,
}

impl<'a> StepCalls<'a> {
    pub fn new(turn: &'a Turn, at: Position, first_seq: Option<u64>) -> Self {
        let (unanswered, concluded, file_reads) = Default::default();
        Self { turn, at, first_seq: first_seq.into(), unanswered, concluded, file_reads }
    }

    /// Returns true if a result concludes the turn, and records the calls in `previous` for the next step.
    pub async fn run(self, calls: Vec<ToolCallBlock>, previous: &mut PreviousCalls) -> Result<bool> {
        self.unanswered.set(calls.len());
        for unstarted in pool::run(&self, calls.clone(), self.turn.max_parallel).await? {
            let aborted = Error::new("ABORTED_BEFORE_DISPATCH", "the turn was cancelled before this call began");
            self.log_result(&self.log_call(&unstarted).await?, aborted.into(), false).await?;
        }
        *previous = PreviousCalls { only_read_files: self.file_reads.get() == calls.len(), calls };
        Ok(self.concluded.get())
    }

    fn to_call(&self, ToolCallBlock { id, name, arguments }: ToolCallBlock) -> Call {
        let (agent, cwd) = (Some(self.turn.id()), self.turn.agent.header.cwd.clone());
        Call { id, name, arguments, agent, cwd, parent_id: None, root_id: None, traits: None, extra: None }
    }

    async fn log_call(&self, call: &ToolCallBlock) -> Result<LoggedCall> {
        let seq = match self.first_seq.take() {
            Some(seq) => seq,
            None => self.turn.log.append(EventData::ToolCall(ToolCall { at: self.at, call: call.clone() })).await?,
        };
        Ok(LoggedCall { id: call.id.clone(), seq })
    }

    async fn log_result(&self, call: &LoggedCall, outcome: Outcome, ends_step: bool) -> Result<()> {
        let Outcome { content, error, meta, .. } = outcome;
        let block = ToolResultBlock { call_id: call.id.clone(), content, is_error: error.is_some() };
        let message = Message::new(Role::User, Source::Tool(call.id.clone()), vec![Block::ToolResult(block)]);
        let result = EventData::ToolResult(ToolResult { at: self.at, message, error, meta });
        let result = Draft::from(result).citing(vec![SeqRange::one(call.seq)]);
        if ends_step {
            self.turn.log.end_step(Some(result)).await
        } else {
            self.turn.log.append(result).await.map(drop)
        }
    }

    /// What a tool returns can't fail the turn: if the log refuses it, the call has failed.
    async fn commit_outcome(&self, call: &LoggedCall, mut outcome: Outcome) -> Result<()> {
        self.file_reads.update(|count| count + usize::from(outcome.only_read_files()));
        let (contexts, concludes_turn) = (std::mem::take(&mut outcome.contexts), outcome.concludes_turn);
        self.unanswered.update(|count| count - 1);
        match self.log_result(call, outcome, self.unanswered.get() == 0 && contexts.is_empty()).await {
            Err(refusal) if refusal.is("INVALID_EVENT") => {
                let failure =
                    Error::new("INVALID_TOOL_OUTPUT", format!("the tool's result can't be logged: {refusal}"));
                return self.log_result(call, failure.into(), false).await;
            }
            logged => logged?,
        };
        self.concluded.update(|concluded| concluded || concludes_turn);
        for context in contexts {
            if let Err(error) = agents::send(self.turn.cx, self.turn.id(), context, InboxQueue::NextStep, false).await {
                warn!("a note that followed the call {} was dropped, with any after it: {error}", call.id);
                break;
            }
        }
        Ok(())
    }
}

impl Stages for StepCalls<'_> {
    type Call = ToolCallBlock;
    type Started = Rc<(LoggedCall, Callback)>;

    async fn is_parallel(&self, call: &ToolCallBlock) -> Result<bool> {
        executor::is_parallel(self.turn.cx, self.to_call(call.clone())).await
    }

    async fn run_alone(&self, call: ToolCallBlock) -> Result<()> {
        let logged = self.log_call(&call).await?;
        self.commit_outcome(&logged, executor::execute(self.turn.cx, self.to_call(call)).await?).await
    }

    async fn start(&self, call: ToolCallBlock) -> Result<Self::Started> {
        Ok(Rc::new((self.log_call(&call).await?, executor::admit(self.turn.cx, self.to_call(call)).await?)))
    }

    async fn run_body(&self, started: Self::Started) -> Result<()> {
        admitted::run(&started.1, self.turn.cx).await
    }

    async fn commit(&self, started: Self::Started) -> Result<()> {
        self.commit_outcome(&started.0, admitted::finish(&started.1, self.turn.cx).await?).await
    }

    fn is_aborted(&self) -> bool {
        self.turn.cx.is_cancelled()
    }
}
