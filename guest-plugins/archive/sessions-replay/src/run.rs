//! Runs one replay, from the stored logs to a verdict, and removes the sessions that it created.

use crate::aliases::Aliases;
use crate::comparison::Comparison;
use crate::mocks;
use crate::recording::{Recording, UserAction};
use crate::scratch::Scratch;
use dsh_sdk::agent::{self, Activity, AgentInfo, agents};
use dsh_sdk::commands::commands;
use dsh_sdk::llm::{Block, CallConfig, Message};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, CancelCause, EventData, Header, InboxQueue, archive, custody};
use dsh_sdk::spill::{removal, spill};
use dsh_sdk::{available, background, debug, task, warn};
use std::cell::RefCell;
use std::rc::Rc;

/// Cancel `cx` to stop the replay early.
pub async fn replay(cx: &Context, name: String, from: Option<String>) -> Result<&'static Comparison> {
    let recorded = archive::resolve(cx, name).await?.header;
    let recording = recording_of(cx, &recorded).await?;
    let subagents = subagents_of(cx, &recorded.id).await?;
    let models: Vec<_> =
        [&recording].into_iter().chain(&subagents).flat_map(|s| &s.models).map(|(_, m)| m.clone()).collect();
    let config = recording.models.first().map(|(_, first)| CallConfig::new(&first.provider, &first.model));
    let config = config
        .ok_or_else(|| Error::new("INVALID", "that session never asked a model, so there is nothing to replay"))?;
    let source = from.or(recorded.cwd.clone());
    let source = source.ok_or_else(|| Error::new("INVALID", "that session had no folder; name one with --from DIR"))?;
    let scratch = Scratch::copy_of(cx, &source).await?;

    let (id, detached) = (dsh_sdk::session::new_id(), &cx.detach());
    let aliases = Aliases::new(recorded.cwd.unwrap_or_default(), scratch.workspace.clone());
    let comparison = Comparison::new(id.clone(), recording, subagents, aliases).install();
    mocks::install(detached, models).await?;
    let created = Rc::new(RefCell::new(Vec::new()));
    let seen = created.clone();
    agent::created::listen(detached, async move |_, agent: AgentInfo| {
        seen.borrow_mut().push(agent.header.id);
        Ok(())
    })?;
    let spilled = if available(spill::NAME) { Some(spill::folder(cx, id.clone()).await?) } else { None };
    let confined = detached.confine(&scratch.confinement(spilled.into_iter().collect()))?;
    let header = Header { agent_preset: recorded.agent_preset, ..Header::new(&id, Some(scratch.workspace.clone())) };
    agents::create(&confined, AgentInfo { header, config, extra: None }, None, Callback::lifetime(detached)?).await?;

    let scope = &agents::context_of(detached, id.clone()).await?;
    let decided = async { cx.until_cancelled(comparison.decided.until(|| comparison.verdict.get().is_some())).await };
    let replayed = task::race(decided, replay_user_actions(scope, comparison)).await;
    let stopped = stop(detached, scope, &id).await;
    for id in created.take() {
        if let Err(error) = remove_session(detached, &id).await {
            warn!("the replay's own session {id} stays stored: {error}");
        }
    }
    replayed.and(stopped).map(|()| comparison)
}

async fn recording_of(cx: &Context, header: &Header) -> Result<Recording> {
    let log = archive::inspect(cx, header.id.clone()).await?;
    match log.notices.into_iter().find(|notice| notice.code == "DAMAGED") {
        Some(damage) => Err(Error::new("CORRUPT_LOG", damage.message)),
        None => Ok(Recording::read(header, &(log.lines + &log.closers))),
    }
}

/// Returns the recordings of all the descendants of `root`, oldest first.
async fn subagents_of(cx: &Context, root: &str) -> Result<Vec<Recording>> {
    let mut headers = Vec::from_iter(archive::list_sessions(cx, None).await?.sessions.into_iter().map(|s| s.header));
    headers.sort_by_key(|header| (header.created_at, header.delegation_depth));
    let mut recordings = Vec::<Recording>::new();
    for header in &headers {
        if header.parent_agent().is_some_and(|id| id == root || recordings.iter().any(|known| known.id == id)) {
            recordings.push(recording_of(cx, header).await?);
        }
    }
    Ok(recordings)
}

/// Repeats the user's next action each time that the agent is idle and has no background work.
async fn replay_user_actions(cx: &Context, comparison: &Comparison) -> Result<()> {
    let id = || comparison.root.clone();
    loop {
        agents::when_idle(cx, id()).await?;
        let has_waited = background::pending::dispatch(cx, None, id).await?.is_some();
        if has_waited || agents::status(cx, id()).await? == Activity::Running {
            continue;
        }
        // An action that was recorded before an earlier reply is skipped, since a command has done it already.
        match comparison.with_root(|playback| {
            playback.recording.actions.pop_front().map(|(replies, action)| (replies < playback.played, action))
        }) {
            None => break,
            Some((true, _) | (_, UserAction::Steer(_))) => {}
            Some((_, UserAction::Setting(event))) => _ = session::append(cx, &id(), EventData::Other(event)).await?,
            // An error is only logged, since a command that failed in the recording fails again.
            Some((_, UserAction::Command(line))) => {
                _ = commands::execute(cx, id(), line).await.inspect_err(|e| debug!("{e}"))
            }
            Some((_, UserAction::Prompt(messages))) => {
                for (left, message) in (0..messages.len()).rev().zip(messages) {
                    let queue = if left == 0 { InboxQueue::NextTurn } else { InboxQueue::NextStep };
                    agents::send(cx, id(), to_live_message(message), queue, left == 0).await?;
                }
            }
        }
    }
    comparison.catch_up(cx, &id()).await.map(|()| comparison.finish())
}

/// Rewrites a recorded message to use the live workspace's path and the live names.
pub fn to_live_message(mut message: Message) -> Message {
    for block in &mut message.content {
        if let Block::Text(text) = block {
            *text = Comparison::get().aliases.borrow().to_live(text);
        }
    }
    message
}

async fn stop(cx: &Context, scope: &Context, id: &str) -> Result<()> {
    agents::cancel(cx, id.into(), CancelCause::Disposed, false).await?;
    background::ending::dispatch(scope, None, || id.into()).await?;
    agents::dispose(cx, id.into()).await
}

async fn remove_session(cx: &Context, id: &str) -> Result<()> {
    if available(removal::NAME) {
        removal::remove(cx, id.into()).await?;
    }
    custody::remove(cx, id.into())
        .await
        .or_else(|error| if error.is("SESSION_NOT_FOUND") { Ok(()) } else { Err(error) })
}
