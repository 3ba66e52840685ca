//! Tells a resumed agent what happened to the children that were running when the process died.

use crate::descriptor::Mode;
use crate::run_log::{self, Entry};
use crate::stored::StoredChild;
use crate::{notice, outcome};
use dsh_sdk::agent::agents;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{Event, EventData, Header, InboxQueue, TurnEndReason, log};
use dsh_sdk::subagent::{Outcome, StopReason};
use std::ops::Range;

/// If more children than this finished, none of them is reported. A script may run a thousand children in one step, and
/// their answers were never meant for the model.
const MAX_FINISHED: usize = 16;

/// No agent is woken or restarted. The parent decides what to do in its next turn.
pub async fn report_interrupted_children(cx: &Context, parent: &Header) -> Result<()> {
    let entries = run_log::read(cx, parent).await?;
    if entries.is_empty() {
        return Ok(());
    }
    // The results of a step are logged in order, so a child may have finished and its answer still be missing.
    let step = interrupted_step(cx, &parent.id).await?;
    let is_unlogged = |run: &&Entry| run.mode == Mode::OneShot && run.ended_at.is_some_and(|seq| step.contains(&seq));
    let mut finished: Vec<_> = entries.iter().filter(is_unlogged).collect();
    if finished.len() > MAX_FINISHED {
        finished.clear();
    }
    for run in finished.into_iter().chain(entries.iter().filter(|run| run.ended_at.is_none())) {
        let outcome = stored_outcome(cx, run).await.unwrap_or_else(|error| outcome::failed(&error));
        let can_go_on = run.mode == Mode::Continuable && outcome.stop_reason != StopReason::Completed;
        let advice = if can_go_on { "send_message continues it where it stopped." } else { "" };
        let message = notice::ended(&run.child_id, &run.label, &outcome, advice);
        let message = notice::within_budget(cx, &parent.id, message).await;
        agents::send(cx, parent.id.clone(), message, InboxQueue::NextStep, false).await?;
        run_log::log_end(cx, &parent.id, &run.child_id, outcome.stop_reason).await?;
    }
    Ok(())
}

/// Returns the seqs of the last step, if a crash ended its turn.
async fn interrupted_step(cx: &Context, agent: &str) -> Result<Range<u64>> {
    let step = log::latest(cx, agent.into(), "step/start".into()).await?;
    Ok(match (step, log::latest(cx, agent.into(), "turn/end".into()).await?) {
        (Some(step), Some(Event { seq, data: EventData::TurnEnd(end), .. }))
            if end.reason == TurnEndReason::Interrupted =>
        {
            step.seq..seq
        }
        _ => 0..0,
    })
}

async fn stored_outcome(cx: &Context, run: &Entry) -> Result<Outcome> {
    let events = match StoredChild::read(cx, &run.child_id).await {
        // The child has no log if the process died before the child's first request.
        Err(error) if error.is("SESSION_NOT_FOUND") => Vec::new(),
        stored => stored?.events_from(run.from_seq)?,
    };
    Ok(outcome::of_events(&events))
}
