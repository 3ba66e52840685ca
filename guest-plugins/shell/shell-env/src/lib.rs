//! The `DSH_*` variables that shell tools give their commands.

use dsh_sdk::prelude::*;
use dsh_sdk::session::{log, persistence};
use dsh_sdk::shell::env;
use dsh_sdk::{agent, available};
use std::cell::RefCell;
use std::collections::BTreeMap;

type Variables = Vec<(String, String)>;

struct ShellEnv {
    common: Variables,
    by_agent: RefCell<BTreeMap<String, Variables>>,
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
        let this = Self { common, by_agent: RefCell::default() }.install();
        let forget = async move |_: &Context, agent: String| {
            this.by_agent.borrow_mut().remove(&agent);
            Ok(())
        };
        agent::disposed::listen(&cx, forget).map(drop)
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(persistence::NAME);
    }
}

impl env::Guest for ShellEnv {
    async fn variables(cx: &Context, agent: Option<String>) -> Result<Variables> {
        let this = Self::get();
        let Some(agent) = agent else { return Ok(this.common.clone()) };
        if let Some(known) = this.by_agent.borrow().get(&agent) {
            return Ok(known.clone());
        }
        let mut variables = this.common.clone();
        variables.push(("DSH_SESSION_ID".into(), agent.clone()));
        if available(persistence::NAME) {
            let file = persistence::locate(cx, log::header_of(cx, agent.clone()).await?).await?;
            variables.extend(file.map(|file| ("DSH_SESSION_JSONL".into(), file)));
        }
        this.by_agent.borrow_mut().insert(agent, variables.clone());
        Ok(variables)
    }
}
