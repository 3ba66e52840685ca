//! A tool that runs one command through the `shell` seam.

mod finished;
mod output;

use dsh_sdk::jobs::{JobSpec, launcher};
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::{EscalateCommand, Remedy, policy};
use dsh_sdk::shell::{ShellRequest, background, env, shell};
use dsh_sdk::tools::{Call, CommandArgument, Tool};
use dsh_sdk::{available, extra};
use finished::FinishedCommand;
use output::CommandOutput;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// False takes `run_in_background` away, and a slow command is then ended rather than made a job.
    enable_run_in_background: Option<bool>,
}
impl State for Config {}

impl Config {
    fn allows_background(&self) -> bool {
        self.enable_run_in_background != Some(false)
    }
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    command: String,
    /// What it does, in a few words, for the user.
    #[expect(dead_code, reason = "displays take it from the logged call")]
    description: Option<String>,
    /// Kills it after this long. Without it, a slow command becomes a background job.
    #[serde(rename = "timeoutMs")]
    timeout_ms: Option<f64>,
    /// Where it runs; by default the workspace.
    workdir: Option<String>,
    /// For servers and long work: returns a job id at once, and sets no time limit.
    run_in_background: Option<bool>,
    #[serde(flatten)]
    escalate: EscalateCommand,
}

/// Registers the tool, which is named after its dialect. The plugin must export `tools::tool`.
pub async fn register(cx: &Context, dialect: &str, description: &str, config: Config) -> Result<()> {
    let hidden: &[&str] = if config.install().allows_background() { &[] } else { &["run_in_background"] };
    let tool = Tool::new(dialect, description).runs_command(CommandArgument::new("command", dialect));
    tool.without(hidden).register(cx, run).await
}

pub fn describe(manifest: &mut Manifest) {
    manifest.optional(policy::NAME).optional(env::NAME).optional(launcher::NAME).optional(background::NAME);
}

async fn run(cx: &Context, call: &Call, arguments: Arguments) -> Result<CommandOutput> {
    arguments.check().map_err(|why| Error::new("INVALID_ARGS", why))?;
    let Arguments { command, timeout_ms, workdir, run_in_background, escalate, .. } = arguments;
    let (is_job, has_jobs) =
        (run_in_background == Some(true), Config::get().allows_background() && available(launcher::NAME));
    if is_job && !(has_jobs && available(background::NAME)) {
        let why = "`run_in_background` is not available; end the command with `> FILE 2>&1 &` and read the file later";
        return Err(Error::new("INVALID_ARGS", why));
    }
    let workdir = workdir.filter(|folder| !folder.trim().is_empty());
    let cwd = call.absolute(workdir.as_deref().or(call.cwd.as_deref()).unwrap_or("."))?;
    let detail = || if workdir.is_some() { format!("(in {cwd})\n{command}") } else { command.clone() };
    let cx = &escalate.context(cx, call, detail).await?;

    let agent = call.agent.clone();
    let env = if available(env::NAME) { env::variables(cx, agent.clone()).await? } else { Vec::new() };
    let timeout_ms = timeout_ms.map(|limit| limit.ceil() as u64);
    let mut request =
        ShellRequest { dialect: call.name.clone(), command, cwd, timeout_ms, env, stdin: None, agent, extra: None };
    extra::set(&mut request.extra, "callId", call.id.as_str());
    if is_job {
        let spec = JobSpec::of_command(call.agent()?.into(), call.name.clone(), &request);
        return Ok(CommandOutput::job(launcher::start(cx, spec, background::prepare(cx, request).await?).await?));
    }
    if has_jobs && timeout_ms.is_none() {
        extra::set(&mut request.extra, "jobKind", call.name.as_str());
    }
    let result = shell::run(cx, request).await?;
    if let Some(id) = extra::get_as(&result.extra, "jobId") {
        return Ok(CommandOutput::still_running(id, result));
    }
    let remedy = if available(policy::NAME) { Remedy::EscalateCommand } else { Remedy::AskInWords };
    let finished = FinishedCommand::new(result, remedy);
    finished.warn_user();
    Ok(CommandOutput::Foreground(finished))
}

impl Arguments {
    fn check(&self) -> Result<(), &'static str> {
        if self.command.trim().is_empty() {
            Err("`command` is blank")
        } else if self.command.contains('\0') {
            Err("`command` holds a NUL character, which bash can't take; write it as printf '\\0'")
        } else if self.timeout_ms.is_some_and(|limit| limit <= 0.0) && self.run_in_background != Some(true) {
            Err("`timeoutMs` must be more than 0; leave it out for the default")
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn bad_arguments_name_their_parameter() {
        for (arguments, expected) in [
            (json!({"command": "true", "timeoutMs": 0.5, "run_in_background": false}), None),
            (json!({"command": " \n"}), Some("`command` is blank")),
            (json!({"command": "a\0b"}), Some("NUL")),
            (json!({"command": "true", "timeoutMs": -1}), Some("`timeoutMs`")),
            (json!({"command": "true", "timeoutMs": 0, "run_in_background": true}), None),
        ] {
            let error = serde_json::from_value::<Arguments>(arguments).unwrap().check().err();
            assert_eq!(error.is_some(), expected.is_some(), "{error:?}");
            assert!(error.unwrap_or_default().contains(expected.unwrap_or_default()), "{error:?}");
        }
    }
}
