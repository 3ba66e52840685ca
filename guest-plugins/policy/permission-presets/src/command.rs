//! `/permission`: shows a session's preset, or changes it.

use crate::presets::Config;
use crate::{MODE, POLICY, PRESET, settings_of};
use dsh_sdk::commands::{Command, Invocation};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{EventData, store};
use serde_json::json;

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
    let events = [
        Some((PRESET, json!({"preset": name}))),
        (wanted.sandbox != current.sandbox).then(|| (MODE, json!({"mode": wanted.sandbox}))),
        (wanted.approval != current.approval).then(|| (POLICY, json!({"policy": wanted.approval}))),
    ];
    let drafts = events.into_iter().flatten().map(|(event_type, data)| Ok(EventData::other(event_type, &data)?.into()));
    store::append(cx, agent, drafts.collect::<Result<_>>()?).await?;
    Ok(format!("Permission: {name} ({wanted})."))
}
