//! Waits for all the work that a message causes, and reads the result from the log.

use dsh_sdk::agent::{Activity, agents};
use dsh_sdk::llm::Message;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{Event, EventData, TurnEnd, TurnEndReason, log, read_all};
use dsh_sdk::{background, debug};

/// Returns the last `turn/end` event and the seq after it.
pub async fn last_turn_end(cx: &Context, agent: &str) -> Result<(Option<TurnEnd>, u64)> {
    Ok(match log::latest(cx, agent.into(), "turn/end".into()).await? {
        Some(Event { seq, data: EventData::TurnEnd(end), .. }) => (Some(end), seq + 1),
        _ => (None, 0),
    })
}

/// Waits for the agent and its background work, as `dsh:background/pending` specifies. Returns how the last turn after
/// seq `start` ended, if there is one. The wait ends early after a turn that did not complete. `cx` must be in the
/// agent's scope.
pub async fn wait_until_done(cx: &Context, agent: &str, start: u64) -> Result<Option<TurnEndReason>> {
    loop {
        agents::when_idle(cx, agent.into()).await?;
        let (end, after) = last_turn_end(cx, agent).await?;
        let reason = end.filter(|_| after > start).map(|end| end.reason);
        if reason.as_ref().is_some_and(|reason| *reason != TurnEndReason::Completed) {
            return Ok(reason);
        }
        if let Some(what) = background::pending::dispatch(cx, None, || agent.into()).await? {
            debug!("waited for {what}");
        } else if agents::status(cx, agent.into()).await? == Activity::Idle
            && last_turn_end(cx, agent).await?.1 == after
        {
            return Ok(reason);
        }
        cx.check()?;
    }
}

/// Returns the last reply that has text, from seq `start` on.
pub async fn last_answer(cx: &Context, agent: &str, start: u64) -> Result<Option<String>> {
    const REPLY: &str = "assistant/message";
    let text = |event: &Event| event.data.message().map(Message::text).filter(|text| !text.trim().is_empty());
    match log::latest(cx, agent.into(), REPLY.into()).await?.filter(|event| event.seq >= start).as_ref().and_then(text)
    {
        None => Ok(read_all(cx, agent, start, &[REPLY]).await?.iter().rev().find_map(text)),
        found => Ok(found),
    }
}
