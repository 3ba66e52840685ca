//! A tool whose shell keeps its working folder and variables from one call to the next. Each agent has its own shell.

mod output;
mod shell;

use dsh_sdk::prelude::*;
use dsh_sdk::shell::{INTERRUPTED, env};
use dsh_sdk::tools::{self, Call, CommandArgument, Tool};
use output::Output;
use serde_json::{Value, json};
use shell::{Exit, Shell};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Config {
    timeout_ms: u64,
    /// How many bytes of the output a result keeps, from its start and its end.
    max_output_chars: usize,
    /// What the model is told of the tool, in place of the usual.
    description: Option<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self { timeout_ms: 300_000, max_output_chars: 16_000, description: None }
    }
}

struct Shells {
    config: Config,
    by_agent: RefCell<BTreeMap<String, Shell>>,
}
impl State for Shells {}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    command: String,
    #[expect(dead_code, reason = "displays take it from the logged call")]
    description: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
struct Finished {
    text: String,
    /// How the command failed, if it did.
    #[serde(skip)]
    status: Option<String>,
}

impl tools::Output for Finished {
    fn render(&self) -> String {
        self.text.clone()
    }

    fn meta(&self) -> Option<Value> {
        Some(json!({"status": self.status.as_ref()?, "failed": true}))
    }
}

/// Registers the tool, which is named after its dialect. The plugin must export `tools::tool`.
pub async fn register(cx: &Context, dialect: &str, config: Config) -> Result<()> {
    let default_description =
        format!("Run a command in your {dialect} shell, which keeps its folder and variables. It has no stdin.");
    let description = config.description.clone().unwrap_or(default_description);
    Shells { config, by_agent: RefCell::default() }.install();
    Tool::new(dialect, description).runs_command(CommandArgument::new("command", dialect)).register(cx, run).await
}

pub fn describe(manifest: &mut Manifest) {
    manifest.optional(env::NAME).optional(tools::progress::NAME);
}

async fn run(cx: &Context, call: &Call, Arguments { command, .. }: Arguments) -> Result<Finished> {
    if command.trim().is_empty() || command.contains('\0') {
        return Err(Error::new("INVALID_ARGS", "`command` must have text, and no NUL character"));
    }
    let (Shells { config, by_agent }, agent) = (Shells::get(), call.agent()?);
    by_agent.borrow_mut().retain(|_, shell| shell.is_alive());
    let kept = by_agent.borrow_mut().remove(agent);
    let (shell, preface) = match kept {
        Some(shell) if shell.confinement == cx.confinement() => (shell, ""),
        // A process keeps the confinement that it started under, so a change of that needs a new shell.
        Some(outdated) => {
            outdated.stop(cx).await;
            (Shell::start(cx, call).await?, "[the permissions have changed, so this is a new shell]\n")
        }
        None => (Shell::start(cx, call).await?, ""),
    };
    let (mut output, limit) = (Output::new(config.max_output_chars), Duration::from_millis(config.timeout_ms));
    let lost = |status: String| Some((format!("[{status}; the next call gets a new shell]"), status));
    let exit = cx.with_timeout(limit, async |cx| shell.run(cx, call, &command, &mut output).await).await;
    let denial = shell.denial_notice(cx).await;
    let failure = match exit {
        (Ok(Exit::Command(code)), _) => {
            by_agent.borrow_mut().insert(agent.into(), shell);
            (code != 0).then(|| (format!("[exit code: {code}]"), format!("exit code {code}")))
        }
        (Ok(Exit::Shell(status)), _) => lost(format!("the shell ended with {}", status.describe())),
        (Err(error), has_expired) => {
            shell.stop(cx).await;
            if cx.is_cancelled() {
                let output = output.render(Some("[the next call gets a new shell]".into()));
                return Err(Error::new("ABORTED", format!("{INTERRUPTED}\n{output}")));
            }
            lost(has_expired.then(|| format!("timed out after {}ms", config.timeout_ms)).ok_or(error)?)
        }
    };
    let (ending, status) = failure.unzip();
    let ending = denial.into_iter().chain(ending).reduce(|first, second| format!("{first}\n{second}"));
    Ok(Finished { text: preface.to_string() + &output.render(ending), status })
}
