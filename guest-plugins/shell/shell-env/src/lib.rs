//! The `DSH_*` variables that shell tools give their commands.

use dsh_sdk::prelude::*;
use dsh_sdk::session::{log, persistence};
use dsh_sdk::shell::env;
use dsh_sdk::{PerAgent, agent, available};

type Variables = Vec<(String, String)>;

struct ShellEnv {
    common: Variables,
    by_agent: PerAgent<Variables>,
}
impl State for ShellEnv {}
export!(ShellEnv: env, agent::disposed);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Config {
    /// The value of `DSH_HOME`. Without it, commands don't get that variable.
    #[serde(default)]
    dsh_home: Option<String>,
    /// The value of `DSH_WEB_URL`, likewise.
    #[serde(default)]
    web_url: Option<String>,
}

impl Plugin for ShellEnv {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let mut common = vec![("DSH_SHELL".into(), "1".into())];
        common.extend(config.dsh_home.map(|home| ("DSH_HOME".into(), home)));
        common.extend(config.web_url.map(|url| ("DSH_WEB_URL".into(), url)));
        let this = Self { common, by_agent: PerAgent::default() }.install();
        this.by_agent.forget_disposed_agents(&cx)
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(persistence::NAME);
    }
}

impl env::Guest for ShellEnv {
    async fn variables(cx: &Context, agent: Option<String>) -> Result<Variables> {
        let this = Self::get();
        let Some(agent) = agent else { return Ok(this.common.clone()) };
        if let Some(known) = this.by_agent.get(&agent) {
            return Ok(known);
        }
        let mut variables = this.common.clone();
        variables.push(("DSH_SESSION_ID".into(), agent.clone()));
        if available(persistence::NAME) {
            let file = persistence::locate(cx, log::header_of(cx, agent.clone()).await?).await?;
            variables.extend(file.map(|file| ("DSH_SESSION_JSONL".into(), file)));
        }
        this.by_agent.insert(&agent, variables.clone());
        Ok(variables)
    }
}
