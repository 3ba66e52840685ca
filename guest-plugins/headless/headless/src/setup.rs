//! Applies the flags that say what the agent may do, and how it answers.

use crate::outcome::{USAGE, print_error};
use dsh_sdk::approval::Policy;
use dsh_sdk::headless::startup;
use dsh_sdk::headless::types::{Opening, RunOptions};
use dsh_sdk::host::env;
use dsh_sdk::prelude::*;
use dsh_sdk::preset::presets;
use dsh_sdk::session::{self, ApprovalPolicyEvent, PluginEvent, SandboxModeEvent, archive};
use dsh_sdk::structured_output::structured_output;
use dsh_sdk::{SandboxMode, available, plan};

/// Runs the checks that need no session, so that a bad flag fails before one is created.
pub async fn check(cx: &Context, options: &RunOptions) -> Result<()> {
    for (is_given, flag, service) in [
        (options.opening != Opening::Fresh, "going on from a session", archive::NAME),
        (options.output_schema.is_some(), "--output-schema", structured_output::NAME),
        (startup::preset(cx).await?.is_some(), "--preset", presets::NAME),
        (!options.images.is_empty(), "--image", dsh_sdk::attachments::attachments::NAME),
        (startup::plan(cx).await?, "--plan", plan::mode::NAME),
    ] {
        if is_given && !available(service) {
            return Err(Error::new("UNAVAILABLE", format!("{flag} needs {service}; enable the row that provides it")));
        }
    }
    let Some(schema) = options.output_schema.clone() else { return Ok(()) };
    let checked = structured_output::check(cx, schema).await;
    checked.map_err(|error| if error.is("UNSUPPORTED_SCHEMA") { Error::new(USAGE, error.message) } else { error })
}

pub async fn apply(cx: &Context, agent: &str, options: &RunOptions) -> Result<()> {
    let is_fresh = options.opening == Opening::Fresh;
    if let Some(preset) = startup::preset(cx).await?
        && presets::of(cx, agent.into()).await? != preset
    {
        presets::select(cx, agent.into(), preset).await?;
    }
    set_permission(cx, agent, is_fresh).await?;
    if startup::plan(cx).await? {
        plan::mode::set(cx, agent.into(), true).await?;
    } else if !is_fresh && plan::mode::is_on(cx, agent.into()).await == Ok(true) {
        print_error("the session is in plan mode, which the command `/plan off` ends");
    }
    match options.output_schema.clone() {
        Some(schema) => structured_output::require(cx, agent.into(), schema).await,
        None => Ok(()),
    }
}

/// Logs the mode that the caller asked for. It must override a mode that a patch, a default preset or an earlier run
/// has logged.
async fn set_permission(cx: &Context, agent: &str, is_fresh: bool) -> Result<()> {
    let asked = startup::permission(cx).await?.or_else(|| env::get("DSH_PERMISSION_MODE").filter(|_| !is_fresh));
    let logged_mode = SandboxModeEvent::latest(cx, agent).await?.map(|event| event.mode);
    let is_unconfined = |mode| mode == Some(SandboxMode::DangerFullAccess);
    match asked.as_deref().and_then(SandboxMode::from_name) {
        Some(mode) if Some(mode) != logged_mode => {
            let mut drafts = vec![SandboxModeEvent::new(mode).draft()?];
            // Full access comes with a policy of never asking, which would leave a narrower mode no way to escalate.
            if !is_fresh && is_unconfined(logged_mode) {
                drafts.push(ApprovalPolicyEvent::new(Policy::Ask).draft()?);
            }
            session::store::append(cx, agent.into(), drafts).await?;
        }
        None if !is_fresh && is_unconfined(logged_mode) => {
            print_error("the session keeps its mode, danger-full-access; --permission changes it");
        }
        _ => {}
    }
    Ok(())
}
