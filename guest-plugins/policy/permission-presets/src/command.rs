//! `/permission`: shows a session's preset, or changes it.

use crate::presets::Config;
use crate::{PresetEvent, settings_of};
use dsh_sdk::commands::{Command, Invocation};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{ApprovalPolicyEvent, PluginEvent, SandboxModeEvent, store};

pub async fn register(cx: Context) -> Result<()> {
    let command = Command::new("permission", "Show or change what the agent may do without asking");
    command.input("[<preset>]").register(&cx, run).await
}

async fn run(cx: &Context, Invocation { agent, input, .. }: Invocation) -> Result<String> {
    let (config, current) = (Config::get(), settings_of(cx, &agent).await?);
    if input.is_empty() {
        let name = config.name_of(current).unwrap_or("custom");
        return Ok(format!("Permission: {name} ({current}). Presets: {}.", config.names()));
    }
    let unknown = || Error::new("UNKNOWN_PRESET", format!("`{input}` is not one of the presets: {}", config.names()));
    let (name, wanted) = config.find(&input).ok_or_else(unknown)?;
    let mut drafts = vec![PresetEvent { preset: name.into() }.draft()?];
    if wanted.sandbox != current.sandbox {
        drafts.push(SandboxModeEvent::new(wanted.sandbox).draft()?);
    }
    if wanted.approval != current.approval {
        drafts.push(ApprovalPolicyEvent::new(wanted.approval).draft()?);
    }
    store::append(cx, agent, drafts).await?;
    Ok(format!("Permission: {name} ({wanted})."))
}
