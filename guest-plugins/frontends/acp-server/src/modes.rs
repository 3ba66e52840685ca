//! Maps an editor's single mode setting to the permission preset and plan mode.

use crate::options;
use crate::session::Session;
use dsh_jsonrpc::message::invalid_params;
use dsh_sdk::commands::commands;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::policy;
use dsh_sdk::{available, plan};
use serde_json::{Value, json};

const PLAN: &str = "plan";
const MODES: [(&str, &str, &str); 4] = [
    ("read-only", "Read only", "Asks before it changes anything"),
    ("workspace-write", "Workspace", "Changes the workspace, and asks before it goes beyond"),
    ("danger-full-access", "Full access", "No sandbox, and never asks"),
    (PLAN, "Plan", "Looks and plans, until you approve the plan"),
];

pub async fn current(session: &Session) -> Result<&'static str> {
    if plan::mode::is_on(&session.cx, session.id.clone()).await == Ok(true) {
        return Ok(PLAN);
    }
    Ok(policy::mode_of(&session.cx, session.id.clone()).await?.name())
}

/// The id, the name and the description of each.
pub fn offered() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    MODES.into_iter().filter(|(id, ..)| *id != PLAN || available(plan::mode::NAME))
}

pub async fn state(session: &Session) -> Result<Value> {
    let modes = offered().map(|(id, name, description)| json!({"id": id, "name": name, "description": description}));
    Ok(json!({"currentModeId": current(session).await?, "availableModes": Value::from_iter(modes)}))
}

pub async fn set(session: &Session, mode: &str) -> Result<()> {
    if MODES.iter().all(|(id, ..)| *id != mode) {
        return Err(invalid_params(format!("the modes are {}", MODES.map(|(id, ..)| id).join(", "))));
    }
    if mode != PLAN {
        let done = commands::execute(&session.cx, session.id.clone(), format!("/permission {mode}")).await?;
        done.ok_or_else(|| Error::new("UNAVAILABLE", "the mode can't be changed; enable the row permission"))?;
    }
    if mode == PLAN || available(plan::mode::NAME) {
        plan::mode::set(&session.cx, session.id.clone(), mode == PLAN).await?;
    }
    Ok(())
}

/// Tells the editor if the mode has changed, as a command or an approved plan may have changed it.
pub async fn announce_change(session: &Session, previous: &str) -> Result<()> {
    let mode = current(session).await?;
    if mode != previous {
        session.update(json!({"sessionUpdate": "current_mode_update", "currentModeId": mode}));
        session.update(json!({"sessionUpdate": "config_option_update", "configOptions": options::all(session).await?}));
    }
    Ok(())
}
