//! Copies a session, with what the user has chosen for it since.

use crate::{Sessions, stored};
use dsh_agent_control::real_folder;
use dsh_sdk::agent::{AgentInfo, ForkPoint, revival};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, ApprovalPolicyEvent, Draft, Event, EventData, Header, PlanModeEvent, PluginEvent};
use dsh_sdk::session::{RequestHeader, SandboxModeEvent, log, store};
use dsh_sdk::title::titles;
use dsh_sdk::{available, debug};

const SETTINGS: [&str; 4] =
    ["permission/preset", SandboxModeEvent::TYPE, ApprovalPolicyEvent::TYPE, PlanModeEvent::TYPE];
const MARK: &str = " (fork)";

pub async fn fork(source: String, turn: Option<u32>, cwd: Option<String>) -> Result<String> {
    let manager = &Sessions::get().manager;
    let cx = &manager.cx;
    let (header, lines) = stored::read(cx, &source).await?;
    let cwd = match (cwd, header.cwd) {
        (Some(chosen), _) => Some(crate::folder(&chosen).await?),
        (None, Some(own)) => Some(real_folder(cx, &own).await.map_err(|_| folder_gone(&own))?),
        (None, None) => None,
    };
    let live = manager.get(&source);
    let config = match (&live, RequestHeader::last_in(&lines)) {
        (Some(live), _) => live.config.clone(),
        (None, Some(last)) => last.chosen_config(),
        (None, None) => manager.default_model().await?,
    };
    let header = Header { agent_preset: header.agent_preset, ..Header::new(session::new_id(), cwd) };
    let (child, upto) =
        (AgentInfo { header, config, extra: None }, turn.map_or(ForkPoint::LastEndedTurn, ForkPoint::Turn));
    let id = manager.track(revival::fork(cx, source, upto, child, Callback::lifetime(cx)?).await?.agent).header.id;
    let copied = copy_settings(cx, &lines, &id).await;
    if let Some(title) = dsh_transcript::title(&lines).filter(|_| available(titles::NAME)) {
        let marked = format!("{}{MARK}", title.trim_end_matches(MARK));
        _ = titles::rename(cx, id.clone(), marked).await.inspect_err(|error| debug!("a fork keeps its title: {error}"));
    }
    // The copy of a stored session is stored too, so its model is checked when it is resumed.
    if live.is_none() || copied.is_err() {
        manager.close(&id).await?;
    }
    copied.map(|()| id)
}

fn folder_gone(folder: &str) -> Error {
    Error::new("FOLDER_GONE", format!("the session works in {folder}, which is gone; name another folder for the fork"))
}

/// Logs in `copy` the latest settings of its source, where they differ from those that it copied.
async fn copy_settings(cx: &Context, source_lines: &str, copy: &str) -> Result<()> {
    let mut drafts = Vec::new();
    for kind in SETTINGS {
        let lines = source_lines.lines().rev().filter(|line| line.contains(kind));
        let latest = lines.flat_map(dsh_transcript::events).find(|event| event.data.event_type() == kind);
        let copied = log::latest(cx, copy.into(), kind.into()).await?.map(|event| event.data);
        if let Some(Event { data: data @ EventData::Other(_), .. }) = latest
            && copied.as_ref() != Some(&data)
        {
            drafts.push(Draft::from(data));
        }
    }
    if drafts.is_empty() { Ok(()) } else { store::append(cx, copy.into(), drafts).await.map(drop) }
}
