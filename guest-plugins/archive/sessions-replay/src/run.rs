//! One replay, from the stored logs to a verdict. It leaves no session behind.

use crate::aliases::Aliases;
use crate::scratch::Scratch;
use crate::script::{Cue, Script};
use crate::stage::Stage;
use crate::stand_ins;
use dsh_sdk::agent::{self, Activity, AgentInfo, agents};
use dsh_sdk::commands::commands;
use dsh_sdk::llm::{Block, CallConfig, Message};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, CancelCause, EventData, Header, InboxQueue, archive, custody};
use dsh_sdk::spill::{removal, spill};
use dsh_sdk::{available, background, debug, task, warn};
use std::cell::RefCell;
use std::rc::Rc;

/// Cancel `cx` to stop it early.
pub async fn replay(cx: &Context, name: String, from: Option<String>) -> Result<&'static Stage> {
    let recorded = archive::resolve(cx, name).await?.header;
    let script = script_of(cx, &recorded).await?;
    let subagents = subagents_of(cx, &recorded.id).await?;
    let models: Vec<_> =
        [&script].into_iter().chain(&subagents).flat_map(|s| &s.models).map(|(_, m)| m.clone()).collect();
    let config = script.models.first().map(|(_, first)| CallConfig::new(&first.provider, &first.model));
    let config = config
        .ok_or_else(|| Error::new("INVALID", "that session never asked a model, so there is nothing to replay"))?;
    let source = from.or(recorded.cwd.clone());
    let source = source.ok_or_else(|| Error::new("INVALID", "that session had no folder; name one with --from DIR"))?;
    let scratch = Scratch::copy_of(cx, &source).await?;

    let (id, steady) = (dsh_sdk::session::new_id(), &cx.detach());
    let aliases = Aliases::new(recorded.cwd.unwrap_or_default(), scratch.workspace.clone());
    let stage = Stage::new(id.clone(), script, subagents, aliases).install();
    stand_ins::install(steady, models).await?;
    let created = Rc::new(RefCell::new(Vec::new()));
    let seen = created.clone();
    agent::created::listen(steady, async move |_, agent: AgentInfo| {
        seen.borrow_mut().push(agent.header.id);
        Ok(())
    })?;
    let spilled = if available(spill::NAME) { Some(spill::folder(cx, id.clone()).await?) } else { None };
    let confined = steady.confine(&scratch.confinement(spilled.into_iter().collect()))?;
    let header = Header { agent_preset: recorded.agent_preset, ..Header::new(&id, Some(scratch.workspace.clone())) };
    agents::create(&confined, AgentInfo { header, config, extra: None }, None, Callback::lifetime(steady)?).await?;

    let scope = &agents::context_of(steady, id.clone()).await?;
    let decided = async { cx.until_cancelled(stage.decided.until(|| stage.verdict.get().is_some())).await };
    let performed = task::race(decided, perform(scope, stage)).await;
    let stopped = stop(steady, scope, &id).await;
    for id in created.take() {
        if let Err(error) = erase(steady, &id).await {
            warn!("the replay's own session {id} stays stored: {error}");
        }
    }
    performed.and(stopped).map(|()| stage)
}

async fn script_of(cx: &Context, header: &Header) -> Result<Script> {
    let log = archive::inspect(cx, header.id.clone()).await?;
    match log.notices.into_iter().find(|notice| notice.code == "DAMAGED") {
        Some(damage) => Err(Error::new("CORRUPT_LOG", damage.message)),
        None => Ok(Script::read(header, &(log.lines + &log.closers))),
    }
}

/// Of every generation, oldest first.
async fn subagents_of(cx: &Context, root: &str) -> Result<Vec<Script>> {
    let mut headers = Vec::from_iter(archive::list_sessions(cx, None).await?.sessions.into_iter().map(|s| s.header));
    headers.sort_by_key(|header| (header.created_at, header.delegation_depth));
    let mut scripts = Vec::<Script>::new();
    for header in headers.iter().filter(|header| header.origin.is_some()) {
        if header.parent_session.as_ref().is_some_and(|id| id == root || scripts.iter().any(|known| known.id == *id)) {
            scripts.push(script_of(cx, header).await?);
        }
    }
    Ok(scripts)
}

/// Does what the user did, each time that the agent and all that works for it have come to rest.
async fn perform(cx: &Context, stage: &Stage) -> Result<()> {
    let id = || stage.root.clone();
    loop {
        agents::when_idle(cx, id()).await?;
        let has_waited = background::pending::dispatch(cx, None, id).await?.is_some();
        if has_waited || agents::status(cx, id()).await? == Activity::Running {
            continue;
        }
        // An earlier one is what a command has done by itself.
        match stage.with_root(|part| part.script.cues.pop_front().map(|(replies, cue)| (replies < part.played, cue))) {
            None => break,
            Some((true, _) | (_, Cue::Steer(_))) => {}
            Some((_, Cue::Setting(event))) => _ = session::append(cx, &id(), EventData::Other(event)).await?,
            // One that failed then fails now.
            Some((_, Cue::Command(line))) => _ = commands::execute(cx, id(), line).await.inspect_err(|e| debug!("{e}")),
            Some((_, Cue::Prompt(messages))) => {
                for (left, message) in (0..messages.len()).rev().zip(messages) {
                    let queue = if left == 0 { InboxQueue::NextTurn } else { InboxQueue::NextStep };
                    agents::send(cx, id(), moved(message), queue, left == 0).await?;
                }
            }
        }
    }
    stage.catch_up(cx, &id()).await.map(|()| stage.close())
}

/// A recorded message, about the copy.
pub fn moved(mut message: Message) -> Message {
    for block in &mut message.content {
        if let Block::Text(text) = block {
            *text = Stage::get().aliases.borrow().to_live(text);
        }
    }
    message
}

async fn stop(cx: &Context, scope: &Context, id: &str) -> Result<()> {
    agents::cancel(cx, id.into(), CancelCause::Disposed, false).await?;
    background::ending::dispatch(scope, None, || id.into()).await?;
    agents::dispose(cx, id.into()).await
}

async fn erase(cx: &Context, id: &str) -> Result<()> {
    if available(removal::NAME) {
        removal::remove(cx, id.into()).await?;
    }
    custody::remove(cx, id.into())
        .await
        .or_else(|error| if error.is("SESSION_NOT_FOUND") { Ok(()) } else { Err(error) })
}
