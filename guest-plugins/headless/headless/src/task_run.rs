//! Runs the task and all the turns that follow from it.

use crate::input;
use crate::outcome::{Answer, Ending};
use dsh_agent_control::halt::{Cause, Halt};
use dsh_sdk::agent::agents;
use dsh_sdk::background;
use dsh_sdk::llm::{Block, Message};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{CancelCause, InboxQueue, TurnEndReason};
use std::cell::{Cell, OnceCell};
use std::rc::Rc;

pub struct TaskRun {
    /// A context in the agent's scope.
    cx: Context,
    agent: String,
    halt: Rc<Halt>,
    /// Events before this seq belong to earlier runs.
    start: u64,
    has_begun: Cell<bool>,
    command_reply: OnceCell<String>,
}

impl TaskRun {
    pub async fn new(cx: &Context, agent: &str, halt: &Rc<Halt>) -> Result<Self> {
        let cx = agents::context_of(cx, agent.into()).await?;
        let (_, start) = dsh_agent_control::last_turn_end(&cx, agent).await?;
        let (agent, halt) = (agent.into(), halt.clone());
        Ok(Self { cx, agent, halt, start, has_begun: false.into(), command_reply: OnceCell::new() })
    }

    /// Whether the task has reached the session.
    pub fn has_begun(&self) -> bool {
        self.has_begun.get()
    }

    /// Returns how the last turn ended, or an error if the run was halted.
    pub async fn run(&self, task: String, attachment: Option<String>, images: Vec<Block>) -> Result<TurnEndReason> {
        let (cx, agent) = (&self.halt.child_context(&self.cx), &self.agent);
        input::refuse_unknown_command(cx, agent, &task).await?;
        self.has_begun.set(true);
        if let Some(piped) = attachment {
            agents::send(&self.cx, agent.clone(), input::piped_message(&piped), InboxQueue::NextStep, false).await?;
        }
        match input::run_command(cx, agent, &task).await? {
            Some(reply) => _ = self.command_reply.set(reply),
            None => {
                let mut message = Message::user(task);
                message.content.extend(images);
                agents::send(&self.cx, agent.clone(), message, InboxQueue::NextTurn, true).await?;
            }
        }
        let reason = dsh_agent_control::wait_until_done(cx, agent, self.start).await?;
        let reason = reason.or(self.command_reply.get().map(|_| TurnEndReason::Completed));
        reason.ok_or_else(|| Error::new("NO_TURN", "the agent loop ended no turn"))
    }

    /// Ends whatever still runs, and returns once the agent is idle.
    pub async fn shut_down(&self, result: Result<TurnEndReason>) -> Ending {
        let ending = match (result, self.halt.cause()) {
            (Ok(reason), _) => Ending::Turn(reason),
            (Err(_), Some(cause)) => Ending::Halted(cause),
            (Err(error), None) => Ending::Failed(error),
        };
        // An interrupt drops the queued messages. After any other ending they are kept for a resume.
        let (cause, keep_inbox) = match &ending {
            Ending::Halted(Cause::Signal(_)) => (CancelCause::User, false),
            Ending::Halted(limit) => (CancelCause::Hook(limit.reason().into()), true),
            _ => (CancelCause::Disposed, true),
        };
        let cancel = || agents::cancel(&self.cx, self.agent.clone(), cause.clone(), keep_inbox);
        let stopped = cancel().await;
        let ended = background::ending::dispatch(&self.cx, None, || self.agent.clone()).await;
        // A notice from the background work may have woken the agent since the first cancel.
        let stopped = stopped.and(cancel().await).and(agents::when_idle(&self.cx, self.agent.clone()).await);
        match stopped.and(ended) {
            Ok(()) => ending,
            Err(error) => ending.or_failed(error),
        }
    }

    /// Returns the last reply of this run that has text, or else the command's reply.
    pub async fn answer(&self, is_on_screen: bool) -> Result<Answer> {
        Ok(match dsh_agent_control::last_answer(&self.cx, &self.agent, self.start).await? {
            Some(text) if is_on_screen => Answer::Shown(text),
            last => last.or(self.command_reply.get().cloned()).map_or(Answer::Absent, Answer::Text),
        })
    }
}
