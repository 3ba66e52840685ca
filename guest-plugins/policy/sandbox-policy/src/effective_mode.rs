//! The mode that applies to an agent now, from its own log and those of its ancestors.

use dsh_sdk::SandboxMode;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{PlanModeEvent, PluginEvent, SandboxModeEvent, log};

/// This is read from the log and not kept from events. Listeners hear of a change late, and a narrower mode must apply
/// to the very next call.
#[derive(Clone, Copy)]
pub struct EffectiveMode {
    pub mode: SandboxMode,
    pub is_planning: bool,
}

impl EffectiveMode {
    /// A subagent is held to the narrowest mode of its live ancestors, and to their plan mode.
    pub async fn of(cx: &Context, agent: Option<&str>, is_subagent: bool, default: SandboxMode) -> Result<Self> {
        let Some(agent) = agent else { return Ok(Self { mode: default, is_planning: false }) };
        let mut mode = SandboxMode::DangerFullAccess;
        for agent in if is_subagent { lineage(cx, agent).await? } else { vec![agent.into()] } {
            if latest::<PlanModeEvent>(cx, &agent).await?.is_some_and(|plan| plan.active) {
                return Ok(Self { mode: SandboxMode::ReadOnly, is_planning: true });
            }
            mode = mode.min(own_mode(cx, &agent, default).await?);
        }
        Ok(Self { mode, is_planning: false })
    }
}

pub async fn own_mode(cx: &Context, agent: &str, default: SandboxMode) -> Result<SandboxMode> {
    Ok(latest::<SandboxModeEvent>(cx, agent).await?.map_or(default, |event| event.mode))
}

async fn lineage(cx: &Context, agent: &str) -> Result<Vec<String>> {
    let mut header = log::header_of(cx, agent.into()).await?;
    let mut lineage = vec![header.id.clone()];
    while let Some(parent) = header.parent_agent().map(String::from).filter(|id| !lineage.contains(id)) {
        header = match log::header_of(cx, parent).await {
            Err(error) if error.is("SESSION_NOT_FOUND") => break,
            found => found?,
        };
        lineage.push(header.id.clone());
    }
    Ok(lineage)
}

async fn latest<T: PluginEvent>(cx: &Context, agent: &str) -> Result<Option<T>> {
    let read = T::latest_cached(cx, agent).await;
    let setting = T::TYPE.replace('/', " ");
    read.map_err(|error| Error::new(&error.code, format!("the session's {setting} can't be read: {error}")))
}
