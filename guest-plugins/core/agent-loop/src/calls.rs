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
    concluded: Cell<bool>,
}

/// A call that is in the log.
pub struct Logged {
    id: String,
    seq: u64,
}

impl<'a> StepCalls<'a> {
    pub fn new(turn: &'a Turn, at: Position) -> Self {
        Self { turn, at, concluded: Cell::new(false) }
    }

    /// True if a result concludes the turn.
    pub async fn run(self, calls: Vec<ToolCallBlock>) -> Result<bool> {
        for unstarted in pool::run(&self, calls, self.turn.max_parallel).await? {
            let aborted = Error::new("ABORTED_BEFORE_DISPATCH", "the turn was cancelled before this call began");
            self.log_result(&self.log_call(&unstarted).await?, aborted.into()).await?;
        }
        Ok(self.concluded.get())
    }

    fn describe(&self, ToolCallBlock { id, name, arguments }: ToolCallBlock) -> Call {
        let (agent, cwd) = (Some(self.turn.id()), self.turn.agent.header.cwd.clone());
        Call { id, name, arguments, agent, cwd, parent_id: None, root_id: None, traits: None, extra: None }
    }

    async fn log_call(&self, call: &ToolCallBlock) -> Result<Logged> {
        let seq = self.turn.log(vec![EventData::ToolCall(ToolCall { at: self.at, call: call.clone() }).into()]).await?;
        Ok(Logged { id: call.id.clone(), seq })
    }

    async fn log_result(&self, call: &Logged, Outcome { content, error, meta, .. }: Outcome) -> Result<u64> {
        let block = ToolResultBlock { call_id: call.id.clone(), content, is_error: error.is_some() };
        let message = Message::new(Role::User, Source::Tool(call.id.clone()), vec![Block::ToolResult(block)]);
        let result = EventData::ToolResult(ToolResult { at: self.at, message, error, meta });
        self.turn.log(vec![Draft::from(result).citing(vec![SeqRange::one(call.seq)])]).await
    }

    /// What a tool returns can't fail the turn: if the log refuses it, the call has failed.
    async fn settle(&self, call: &Logged, mut outcome: Outcome) -> Result<()> {
        let (contexts, concludes_turn) = (std::mem::take(&mut outcome.contexts), outcome.concludes_turn);
        match self.log_result(call, outcome).await {
            Err(refusal) if refusal.is("INVALID_EVENT") => {
                let failure =
                    Error::new("INVALID_TOOL_OUTPUT", format!("the tool's result can't be logged: {refusal}"));
                return self.log_result(call, failure.into()).await.map(drop);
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
    type Started = Rc<(Logged, Callback)>;

    async fn is_parallel(&self, call: &ToolCallBlock) -> Result<bool> {
        executor::is_parallel(self.turn.cx, self.describe(call.clone())).await
    }

    async fn run_alone(&self, call: ToolCallBlock) -> Result<()> {
        let logged = self.log_call(&call).await?;
        self.settle(&logged, executor::execute(self.turn.cx, self.describe(call)).await?).await
    }

    async fn start(&self, call: ToolCallBlock) -> Result<Self::Started> {
        Ok(Rc::new((self.log_call(&call).await?, executor::admit(self.turn.cx, self.describe(call)).await?)))
    }

    async fn run_body(&self, started: Self::Started) -> Result<()> {
        admitted::run(&started.1, self.turn.cx).await
    }

    async fn commit(&self, started: Self::Started) -> Result<()> {
        self.settle(&started.0, admitted::finish(&started.1, self.turn.cx).await?).await
    }

    fn is_aborted(&self) -> bool {
        self.turn.cx.is_cancelled()
    }
}
