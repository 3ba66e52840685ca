//! Starts a round whenever an agent with an armed goal is idle.

use crate::journal::{self, Round};
use crate::pursuit::Pursuit;
use dsh_sdk::agent::{StepDecision, StepProposal, agents};
use dsh_sdk::goal::{Blocker, Change};
use dsh_sdk::llm::Source;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{Durability, Event, EventData, InboxQueue, TurnEndReason, log, store};
use dsh_sdk::task::Mutex;
use dsh_sdk::{Next, task, warn};
use std::cell::Cell;
use std::rc::Rc;

#[derive(Default)]
pub struct Driver {
    is_running: Cell<bool>,
    /// Turns that ended before this seq say nothing about the goal.
    judged: Cell<u64>,
    judging: Mutex<()>,
    /// The round that was sent last, until its turn is judged or it gives way to a person.
    sent: Cell<Option<u32>>,
}

/// `seq` is that of the change which arms it.
pub fn arm(pursuit: &Rc<Pursuit>, seq: u64) {
    pursuit.armed.set(true);
    pursuit.driver.judged.set(seq);
    pursuit.driver.sent.take();
    if pursuit.driver.is_running.replace(true) {
        return;
    }
    let pursuit = pursuit.clone();
    task::spawn(async move {
        while pursuit.armed.get() {
            if let Err(error) = advance(&pursuit).await {
                if pursuit.armed.get() && !pursuit.cx.is_cancelled() && !error.is("AGENT_NOT_FOUND") {
                    warn!("no more rounds of the goal will start until it is resumed: {error}");
                }
                pursuit.disarm();
            }
        }
        pursuit.driver.is_running.set(false);
        pursuit.changed.notify();
    });
}

async fn advance(pursuit: &Rc<Pursuit>) -> Result<()> {
    let Pursuit { cx, agent, .. } = &**pursuit;
    agents::when_idle(cx, agent.clone()).await?;
    judge_last_turn(pursuit).await?;
    store::flush(cx, agent.clone(), Durability::Os).await?;
    let Some(record) = pursuit.current().await?.filter(|_| pursuit.armed.get()) else {
        pursuit.disarm();
        return Ok(());
    };
    if record.is_spent() {
        return block(pursuit, "round-limit", format!("it has had its {} rounds", record.goal.max_goal_rounds)).await;
    }
    pursuit.driver.sent.set(Some(record.rounds_started + 1));
    // As `next-step` it is claimed together with any prompt that is waiting, and `admit` lets that go first.
    agents::send(cx, agent.clone(), journal::next_round(&record), InboxQueue::NextStep, true).await
}

/// Only a turn that completed leads to another round.
async fn judge_last_turn(pursuit: &Rc<Pursuit>) -> Result<()> {
    let Pursuit { cx, agent, driver, .. } = &**pursuit;
    let _judging = driver.judging.lock().await;
    let last = log::latest(cx, agent.clone(), "turn/end".into()).await?;
    let is_new = |end: &Event| pursuit.armed.get() && end.seq > driver.judged.get();
    let Some(Event { seq, data: EventData::TurnEnd(end), .. }) = last.filter(is_new) else { return Ok(()) };
    driver.judged.set(seq);
    let started = pursuit.current().await?.map_or(0, |record| record.rounds_started);
    match (end.reason, driver.sent.take()) {
        (TurnEndReason::Completed | TurnEndReason::Blocked, Some(round)) if round > started => {
            block(pursuit, "prompt-rejected", "a plugin refused its round".into()).await?;
        }
        (TurnEndReason::Completed, _) => {}
        (TurnEndReason::Aborted(_), Some(_)) => _ = pursuit.change(Change::Pause).await?,
        _ => pursuit.disarm(),
    }
    Ok(())
}

async fn block(pursuit: &Rc<Pursuit>, code: &str, message: String) -> Result<()> {
    warn!("the goal is not complete, and is now blocked: {message}");
    pursuit.change(Change::Block(Blocker { code: code.into(), message })).await.map(drop)
}

/// A round enters only as the next of an armed goal, at the start of a turn that no person has prompted.
pub async fn admit(
    cx: &Context,
    mut step: StepProposal,
    next: Next<'_, StepProposal, StepDecision>,
) -> Result<StepDecision> {
    let claimed = step.messages.len();
    step.messages.retain(|message| Round::of(message).is_none());
    if step.messages.len() < claimed
        && let Some(pursuit) = Pursuit::known(&step.agent)
    {
        let is_free = step.at.step == 1 && step.messages.iter().all(|message| message.source != Source::User);
        // Written afresh, since the goal may have been edited while the round was waiting.
        match pursuit.current().await?.filter(|record| is_free && pursuit.armed.get() && !record.is_spent()) {
            Some(record) => step.messages.push(journal::next_round(&record)),
            None => pursuit.driver.sent.set(None),
        }
    }
    next.run(cx, step).await
}

/// For a runner that wants one last answer: waits out the rounds.
pub async fn pending(cx: &Context, agent: String) -> Result<Option<String>> {
    let Some(pursuit) = Pursuit::known(&agent).filter(|pursuit| pursuit.driver.is_running.get()) else {
        return Ok(None);
    };
    _ = cx.until_cancelled(pursuit.changed.until(|| !pursuit.driver.is_running.get())).await;
    Ok(Some("the rounds of a goal".into()))
}

pub async fn ending(_: &Context, agent: String) -> Result<()> {
    let Some(pursuit) = Pursuit::known(&agent) else { return Ok(()) };
    let mut judged = judge_last_turn(&pursuit).await;
    // The turn that was cut short may have yet to log its end.
    let _judging = pursuit.driver.judging.lock().await;
    if judged.is_ok() && pursuit.armed.get() {
        judged = pursuit.change(Change::Pause).await.map(drop);
    }
    pursuit.disarm();
    judged
}
