//! Tells the model the date, the system and the state of the repository that it works in.

mod git;

use dsh_sdk::fs::fs;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::policy;
use dsh_sdk::session::log;
use dsh_sdk::shell::shell;
use dsh_sdk::system_prompt::{self, Part};
use dsh_sdk::{PerAgent, agent, now};
use std::time::{Duration, UNIX_EPOCH};

const DAY_MS: u64 = 24 * 60 * 60 * 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// The system on which commands run, such as `linux`.
    system: Option<String>,
    /// False leaves out the state of the repository.
    git: Option<bool>,
}

struct Environment {
    config: Config,
    /// Each agent's repository is described once, since every change would be one more message.
    described: PerAgent<Repository>,
}
impl State for Environment {}
export!(Environment: agent::disposed, system_prompt::text);

#[derive(Clone)]
struct Repository {
    cwd: String,
    text: String,
}

impl Plugin for Environment {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let this = Self { config, described: PerAgent::default() }.install();
        this.described.forget_disposed_agents(&cx)?;
        let describe = async move |cx: &Context, agent: Option<String>| {
            let now = now();
            let date = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(now)).to_string();
            let system = this.config.system.as_ref().map(|system| format!(" System: {system}.")).unwrap_or_default();
            let repository = match agent {
                Some(agent) => this.repository(cx, agent).await?,
                None => String::new(),
            };
            cx.allow_caching(Some((now / DAY_MS + 1) * DAY_MS));
            Ok(format!("Date: {} (UTC).{system}{repository}", &date[..10]))
        };
        Part::context("environment", 100).register_computed(&cx, describe).await.map(drop)
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(fs::NAME).optional(policy::NAME).optional(shell::NAME);
    }
}

impl Environment {
    async fn repository(&self, cx: &Context, agent: String) -> Result<String> {
        if let Some(known) = self.described.get(&agent) {
            return Ok(known.text);
        }
        let header = log::header_of(cx, agent.clone()).await?;
        let Some(cwd) = header.cwd.clone() else { return Ok(String::new()) };
        // Git can be slow, and one step can start hundreds of subagents.
        let inherited = header.parent_agent().and_then(|parent| self.described.get(parent));
        let text = match inherited.filter(|known| known.cwd == cwd) {
            Some(known) => known.text,
            None if self.config.git == Some(false) => String::new(),
            None => git::describe(cx, &agent, &cwd).await.map(|state| format!(" {state}")).unwrap_or_default(),
        };
        cx.check()?;
        self.described.insert(&agent, Repository { cwd, text: text.clone() });
        Ok(text)
    }
}
