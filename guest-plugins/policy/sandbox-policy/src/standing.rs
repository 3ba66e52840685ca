//! What an agent's log, and those of the agents that it works for, allow it now.

use dsh_sdk::SandboxMode;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, log};
use serde::de::DeserializeOwned;

#[derive(Deserialize)]
struct ModeSet {
    mode: SandboxMode,
}

#[derive(Deserialize)]
struct PlanSet {
    active: bool,
}

/// Not kept from events: their listeners hear of a change late, and a narrower mode must hold for the next call.
#[derive(Clone, Copy)]
pub struct Standing {
    pub mode: SandboxMode,
    pub is_planning: bool,
}

impl Standing {
    /// A subagent is held to the narrowest mode of its live ancestors, and to their plan mode.
    pub async fn of(cx: &Context, agent: Option<&str>, is_subagent: bool, default: SandboxMode) -> Result<Self> {
        let Some(agent) = agent else { return Ok(Self { mode: default, is_planning: false }) };
        let mut mode = SandboxMode::DangerFullAccess;
        for agent in if is_subagent { lineage(cx, agent).await? } else { vec![agent.into()] } {
            if latest::<PlanSet>(cx, &agent, "plan/mode").await?.is_some_and(|plan| plan.active) {
                return Ok(Self { mode: SandboxMode::ReadOnly, is_planning: true });
            }
            mode = mode.min(own_mode(cx, &agent, default).await?);
        }
        Ok(Self { mode, is_planning: false })
    }
}

pub async fn own_mode(cx: &Context, agent: &str, default: SandboxMode) -> Result<SandboxMode> {
    Ok(latest::<ModeSet>(cx, agent, "sandbox/mode").await?.map_or(default, |set| set.mode))
}

async fn lineage(cx: &Context, agent: &str) -> Result<Vec<String>> {
    let mut header = log::header_of(cx, agent.into()).await?;
    let mut lineage = vec![header.id];
    // A fork has a parent too, but doesn't work for it.
    while let Some(parent) = header.parent_session.filter(|id| header.origin.is_some() && !lineage.contains(id)) {
        header = match log::header_of(cx, parent).await {
            Err(error) if error.is("SESSION_NOT_FOUND") => break,
            found => found?,
        };
        lineage.push(header.id);
    }
    Ok(lineage)
}

async fn latest<T: DeserializeOwned>(cx: &Context, agent: &str, event_type: &str) -> Result<Option<T>> {
    let read = session::watched::latest_data(cx, agent, event_type).await;
    let setting = event_type.replace('/', " ");
    read.map_err(|error| Error::new(&error.code, format!("the session's {setting} can't be read: {error}")))
}
