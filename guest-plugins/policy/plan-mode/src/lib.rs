//! Switches plan mode and tells the model of it. The sandbox policy enforces it, from the log alone.

mod review;

use dsh_sdk::commands::{self, Command, Invocation, Reply};
use dsh_sdk::injection;
use dsh_sdk::plan::mode::{self, Guest};
use dsh_sdk::prelude::*;
use dsh_sdk::questions::questions;
use dsh_sdk::session::{self, PlanModeEvent, PluginEvent};
use dsh_sdk::system_prompt::{self, Part};
use dsh_sdk::tools;

const GUIDANCE: &str = "Plan mode is on. Study the task and the code, and change nothing, even if the task says to. \
                        When you have a plan that someone could carry out as written, hand it to exit_plan_mode.";

struct PlanMode;
export!(PlanMode: mode, tools::tool, system_prompt::text, commands::command, injection);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// What the model is told while the mode is on, in place of the usual text.
    section: Option<String>,
}

impl Plugin for PlanMode {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let guidance = config.section.unwrap_or(GUIDANCE.into());
        // This is a context rather than a section, so that a switch leaves the cached start of the request as it is.
        let guide = async move |cx: &Context, agent: Option<String>| {
            let is_on = match agent {
                Some(agent) => Self::is_on(cx, agent).await?,
                None => false,
            };
            cx.allow_caching(None);
            Ok(if is_on { guidance.clone() } else { String::new() })
        };
        Part::context("plan:policy", 120).only_after_event(PlanModeEvent::TYPE).register_computed(&cx, guide).await?;
        injection::inject(&cx, &[commands::registry::NAME], async |cx| {
            let command = Command::new("plan", "Plan without changing anything, or stop doing so");
            command.input("[off|<message>]").register(&cx, switch).await
        })?;
        review::register(&cx).await
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(mode::NAME, "planMode").optional(commands::registry::NAME).optional(questions::NAME);
    }
}

impl Guest for PlanMode {
    async fn is_on(cx: &Context, agent: String) -> Result<bool> {
        Ok(PlanModeEvent::latest_cached(cx, &agent).await?.is_some_and(|event| event.active))
    }

    async fn set(cx: &Context, agent: String, active: bool) -> Result<bool> {
        let changes = Self::is_on(cx, agent.clone()).await? != active;
        if changes {
            session::append(cx, &agent, PlanModeEvent { active }.draft()?).await?;
        }
        Ok(changes)
    }
}

async fn switch(cx: &Context, Invocation { agent, input, .. }: Invocation) -> Result<Reply> {
    if input.eq_ignore_ascii_case("off") {
        let changed = PlanMode::set(cx, agent, false).await?;
        return Ok(if changed { "Plan mode is off." } else { "Plan mode was off already." }.to_string().into());
    }
    PlanMode::set(cx, agent, true).await?;
    Ok(Reply::sending_input("Plan mode is on: nothing changes until you approve a plan or run /plan off.".into()))
}
