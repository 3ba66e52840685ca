//! `bash`: runs one command through the `shell` seam.

mod finished;

use dsh_sdk::available;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::{Escalate, policy};
use dsh_sdk::shell::{ShellRequest, env, shell};
use dsh_sdk::tools::{self, Call, Tool};
use finished::Finished;

const DESCRIPTION: &str = "Run a command in a new bash shell with no stdin or terminal; cd and variables don't carry \
    over. Long output keeps its end. Start a server with & and redirect its output to a file: it keeps running for \
    later calls.";

struct ToolBash;
export!(ToolBash: tools::tool);

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    command: String,
    /// What it does, in a few words, for the user.
    #[expect(dead_code, reason = "displays take it from the logged call")]
    description: Option<String>,
    /// Raise it for slow builds and tests.
    #[serde(rename = "timeoutMs")]
    timeout_ms: Option<f64>,
    /// Where it runs; by default the workspace.
    workdir: Option<String>,
    #[schemars(skip)]
    run_in_background: Option<bool>,
    #[serde(flatten)]
    escalate: Escalate,
}

impl Plugin for ToolBash {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        Tool::new("bash", DESCRIPTION).register(&cx, run).await
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(policy::NAME).optional(env::NAME);
    }
}

async fn run(cx: &Context, call: &Call, arguments: Arguments) -> Result<Finished> {
    arguments.check().map_err(|why| Error::new("INVALID_ARGS", why))?;
    let Arguments { command, timeout_ms, workdir, escalate, .. } = arguments;
    let workdir = workdir.filter(|folder| !folder.trim().is_empty());
    let cwd = call.absolute(workdir.as_deref().or(call.cwd.as_deref()).unwrap_or("."))?;
    let detail = || if workdir.is_some() { format!("(in {cwd})\n{command}") } else { command.clone() };
    let cx = &escalate.context(cx, call, detail).await?;

    let agent = call.agent.clone();
    let env = if available(env::NAME) { env::variables(cx, agent.clone()).await? } else { Vec::new() };
    let timeout_ms = timeout_ms.map(|limit| limit.ceil() as u64);
    let request = ShellRequest { command, cwd, timeout_ms, env, stdin: None, agent, extra: None };
    let finished = Finished::new(shell::run(cx, request).await?, available(policy::NAME));
    if let Some((denial, mode)) = finished.denial() {
        denial.tell_user(mode);
    }
    Ok(finished)
}

impl Arguments {
    fn check(&self) -> Result<(), &'static str> {
        if self.command.trim().is_empty() {
            Err("`command` is blank")
        } else if self.command.contains('\0') {
            Err("`command` holds a NUL character, which bash can't take; write it as printf '\\0'")
        } else if self.timeout_ms.is_some_and(|limit| limit <= 0.0) {
            Err("`timeoutMs` must be more than 0; leave it out for the default")
        } else if self.run_in_background == Some(true) {
            Err("`run_in_background` is not available; end the command with `> FILE 2>&1 &` and read the file later")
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
            (json!({"command": "true", "run_in_background": true}), Some("`run_in_background`")),
        ] {
            let refusal = serde_json::from_value::<Arguments>(arguments).unwrap().check().err();
            assert_eq!(refusal.is_some(), expected.is_some(), "{refusal:?}");
            assert!(refusal.unwrap_or_default().contains(expected.unwrap_or_default()), "{refusal:?}");
        }
    }

    #[test]
    fn the_model_is_offered_no_background_parameter() {
        let schema = dsh_sdk::schema::of_parameters::<Arguments>();
        let names: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
        assert_eq!(names, ["command", "description", "timeoutMs", "workdir", "sandbox_permissions", "justification"]);
        assert_eq!(schema["required"], json!(["command"]));
    }
}
