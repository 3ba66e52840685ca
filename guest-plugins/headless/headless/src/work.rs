//! The task, and all the turns that follow from it.

use crate::halt::{Cause, Halt};
use crate::outcome::{Answer, Ending};
use crate::task_line;
use dsh_sdk::agent::{Activity, agents};
use dsh_sdk::llm::{Block, Message};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, CancelCause, Event, EventData, InboxQueue, TurnEndReason};
use dsh_sdk::{background, debug};
use std::cell::{Cell, OnceCell};
use std::rc::Rc;

const REPLY: &str = "assistant/message";
const TURN_END: &str = "turn/end";

pub struct Work {
    /// In the agent's scope.
    cx: Context,
    agent: String,
    halt: Rc<Halt>,
    /// What lies before this seq belongs to earlier runs.
    start: u64,
    has_begun: Cell<bool>,
    command_reply: OnceCell<String>,
}

impl Work {
    pub async fn new(cx: &Context, agent: &str, halt: &Rc<Halt>) -> Result<Self> {
        let cx = agents::context_of(cx, agent.into()).await?;
        let start = session::log::latest(&cx, agent.into(), TURN_END.into()).await?.map_or(0, |end| end.seq + 1);
        let (agent, halt) = (agent.into(), halt.clone());
        Ok(Self { cx, agent, halt, start, has_begun: false.into(), command_reply: OnceCell::new() })
    }

    /// Whether the task has reached the session.
    pub fn has_begun(&self) -> bool {
        self.has_begun.get()
    }

    /// Gives the end of the last turn, or an error after a halt.
    pub async fn run(&self, task: String, attachment: Option<String>, images: Vec<Block>) -> Result<TurnEndReason> {
        let (cx, agent) = (&self.halt.bound(&self.cx), &self.agent);
        task_line::refuse_unknown_command(cx, agent, &task).await?;
        self.has_begun.set(true);
        if let Some(piped) = attachment {
            agents::send(&self.cx, agent.clone(), task_line::attached(&piped), InboxQueue::NextStep, false).await?;
        }
        match task_line::run_command(cx, agent, &task).await? {
            Some(reply) => _ = self.command_reply.set(reply),
            None => {
                let mut message = Message::user(task);
                message.content.extend(images);
                agents::send(&self.cx, agent.clone(), message, InboxQueue::NextTurn, true).await?;
            }
        }
        self.settle(cx).await
    }

    /// Waits as `dsh:background/pending` lays down. Nothing is waited for after a turn that did not complete.
    async fn settle(&self, cx: &Context) -> Result<TurnEndReason> {
        loop {
            agents::when_idle(cx, self.agent.clone()).await?;
            let last_end = self.latest(TURN_END).await?;
            match last_end.as_ref().map(|event| &event.data) {
                Some(EventData::TurnEnd(end)) if end.reason != TurnEndReason::Completed => {
                    return Ok(end.reason.clone());
                }
                None if self.command_reply.get().is_none() => {
                    return Err(Error::new("NO_TURN", "the agent loop ended no turn"));
                }
                _ => {}
            }
            if let Some(what) = background::pending::dispatch(cx, None, || self.agent.clone()).await? {
                debug!("waited for {what}");
            } else if agents::status(cx, self.agent.clone()).await? == Activity::Idle
                && self.latest(TURN_END).await? == last_end
            {
                return Ok(TurnEndReason::Completed);
            }
            cx.check()?;
        }
    }

    /// Ends whatever still runs, and returns once the agent is idle.
    pub async fn wind_down(&self, worked: Result<TurnEndReason>) -> Ending {
        let ending = match (worked, self.halt.cause()) {
            (Ok(reason), _) => Ending::Turn(reason),
            (Err(_), Some(cause)) => Ending::Halted(cause),
            (Err(error), None) => Ending::Failed(error),
        };
        // A person who interrupts drops what was queued. Otherwise it waits for a resume.
        let (cause, keep_inbox) = match &ending {
            Ending::Halted(Cause::Signal(_)) => (CancelCause::User, false),
            Ending::Halted(limit) => (CancelCause::Hook(limit.reason().into()), true),
            _ => (CancelCause::Disposed, true),
        };
        let cancel = || agents::cancel(&self.cx, self.agent.clone(), cause.clone(), keep_inbox);
        let stopped = cancel().await;
        let ended = background::ending::dispatch(&self.cx, None, || self.agent.clone()).await;
        // A notice may have woken it in between.
        let stopped = stopped.and(cancel().await).and(agents::when_idle(&self.cx, self.agent.clone()).await);
        match stopped.and(ended) {
            Ok(()) => ending,
            Err(error) => ending.or_failed(error),
        }
    }

    /// The last reply of this run that has text, or else what the command said.
    pub async fn answer(&self, is_on_screen: bool) -> Result<Answer> {
        let text = |event: &Event| event.data.message().map(Message::text).filter(|text| !text.trim().is_empty());
        let last = match self.latest(REPLY).await?.as_ref().and_then(text) {
            None => session::read_all(&self.cx, &self.agent, self.start, &[REPLY]).await?.iter().rev().find_map(text),
            found => found,
        };
        Ok(match last {
            Some(text) if is_on_screen => Answer::Shown(text),
            last => last.or(self.command_reply.get().cloned()).map_or(Answer::Absent, Answer::Text),
        })
    }

    async fn latest(&self, event_type: &str) -> Result<Option<Event>> {
        let latest = session::log::latest(&self.cx, self.agent.clone(), event_type.into()).await?;
        Ok(latest.filter(|event| event.seq >= self.start))
    }
}
