//! Starts a round whenever an agent with an armed goal is idle.

use crate::agent_goal::AgentGoal;
use crate::goal_log::{self, Round};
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
    /// Turns that ended before this seq have been checked already, or predate the arming of the goal.
    checked_seq: Cell<u64>,
    checking: Mutex<()>,
    /// The round that was sent last. It is cleared when its turn is checked, or when a person's prompt takes its place.
    sent: Cell<Option<u32>>,
}

/// Arms the goal and starts the task that sends its rounds. `seq` is that of the change that armed the goal.
pub fn arm(agent_goal: &Rc<AgentGoal>, seq: u64) {
    agent_goal.armed.set(true);
    agent_goal.driver.checked_seq.set(seq);
    agent_goal.driver.sent.take();
    if agent_goal.driver.is_running.replace(true) {
        return;
    }
    let agent_goal = agent_goal.clone();
    task::spawn(async move {
        while agent_goal.armed.get() {
            if let Err(error) = advance(&agent_goal).await {
                if agent_goal.armed.get() && !agent_goal.cx.is_cancelled() && !error.is("AGENT_NOT_FOUND") {
                    warn!("no more rounds of the goal will start until it is resumed: {error}");
                }
                agent_goal.disarm();
            }
        }
        agent_goal.driver.is_running.set(false);
        agent_goal.changed.notify();
    });
}

async fn advance(agent_goal: &Rc<AgentGoal>) -> Result<()> {
    let AgentGoal { cx, agent, .. } = &**agent_goal;
    agents::when_idle(cx, agent.clone()).await?;
    check_last_turn(agent_goal).await?;
    store::flush(cx, agent.clone(), Durability::Os).await?;
    let Some(record) = agent_goal.current().await?.filter(|_| agent_goal.armed.get()) else {
        agent_goal.disarm();
        return Ok(());
    };
    if record.is_out_of_rounds() {
        return block(agent_goal, "round-limit", format!("it has had its {} rounds", record.goal.max_goal_rounds))
            .await;
    }
    agent_goal.driver.sent.set(Some(record.rounds_started + 1));
    // In the `next-step` queue the round is claimed together with any waiting prompt, and `before_step` lets that
    // prompt go first.
    agents::send(cx, agent.clone(), goal_log::next_round(&record), InboxQueue::NextStep, true).await
}

/// Only a turn that completed leads to another round.
async fn check_last_turn(agent_goal: &Rc<AgentGoal>) -> Result<()> {
    let AgentGoal { cx, agent, driver, .. } = &**agent_goal;
    let _checking = driver.checking.lock().await;
    let last = log::latest(cx, agent.clone(), "turn/end".into()).await?;
    let is_new = |end: &Event| agent_goal.armed.get() && end.seq > driver.checked_seq.get();
    let Some(Event { seq, data: EventData::TurnEnd(end), .. }) = last.filter(is_new) else { return Ok(()) };
    driver.checked_seq.set(seq);
    let started = agent_goal.current().await?.map_or(0, |record| record.rounds_started);
    match (end.reason, driver.sent.take()) {
        (TurnEndReason::Completed | TurnEndReason::Blocked, Some(round)) if round > started => {
            block(agent_goal, "prompt-rejected", "a plugin refused its round".into()).await?;
        }
        (TurnEndReason::Completed, _) => {}
        (TurnEndReason::Aborted(_), Some(_)) => _ = agent_goal.change(Change::Pause).await?,
        _ => agent_goal.disarm(),
    }
    Ok(())
}

async fn block(agent_goal: &Rc<AgentGoal>, code: &str, message: String) -> Result<()> {
    warn!("the goal is not complete, and is now blocked: {message}");
    agent_goal.change(Change::Block(Blocker { code: code.into(), message })).await.map(drop)
}

/// Lets a round into a step only if it is the next round of an armed goal, and the step starts a turn that no person
/// has prompted.
pub async fn before_step(
    cx: &Context,
    mut step: StepProposal,
    next: Next<'_, StepProposal, StepDecision>,
) -> Result<StepDecision> {
    let claimed = step.messages.len();
    step.messages.retain(|message| Round::of(message).is_none());
    if step.messages.len() < claimed
        && let Some(agent_goal) = AgentGoal::existing(&step.agent)
    {
        let can_start_round = step.at.step == 1 && step.messages.iter().all(|message| message.source != Source::User);
        // The message is built again, since the goal may have been edited while the round was waiting.
        match agent_goal
            .current()
            .await?
            .filter(|record| can_start_round && agent_goal.armed.get() && !record.is_out_of_rounds())
        {
            Some(record) => step.messages.push(goal_log::next_round(&record)),
            None => agent_goal.driver.sent.set(None),
        }
    }
    next.run(cx, step).await
}

/// Waits until the rounds have ended, for a runner that wants only the final answer.
pub async fn pending(cx: &Context, agent: String) -> Result<Option<String>> {
    let Some(agent_goal) = AgentGoal::existing(&agent).filter(|agent_goal| agent_goal.driver.is_running.get()) else {
        return Ok(None);
    };
    _ = cx.until_cancelled(agent_goal.changed.until(|| !agent_goal.driver.is_running.get())).await;
    Ok(Some("the rounds of a goal".into()))
}

pub async fn ending(_: &Context, agent: String) -> Result<()> {
    let Some(agent_goal) = AgentGoal::existing(&agent) else { return Ok(()) };
    let mut result = check_last_turn(&agent_goal).await;
    // The goal is paused here too, since a cancelled turn may not have logged its end yet.
    let _checking = agent_goal.driver.checking.lock().await;
    if result.is_ok() && agent_goal.armed.get() {
        result = agent_goal.change(Change::Pause).await.map(drop);
    }
    agent_goal.disarm();
    result
}
