//! The mode that applies to an agent now, from its own log and those of its ancestors.

use dsh_sdk::SandboxMode;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, PlanModeEvent, PluginEvent, SandboxModeEvent};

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
        let lineage = match is_subagent {
            true => session::lineage(cx, agent).await?.into_iter().map(|header| header.id).collect(),
            false => vec![agent.to_string()],
        };
        for agent in lineage {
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

async fn latest<T: PluginEvent>(cx: &Context, agent: &str) -> Result<Option<T>> {
    let read = T::latest_cached(cx, agent).await;
    let setting = T::TYPE.replace('/', " ");
    read.map_err(|error| Error::new(&error.code, format!("the session's {setting} can't be read: {error}")))
}
