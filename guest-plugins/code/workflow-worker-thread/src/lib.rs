//! The `workflowEngine` provider. It runs a script in the code runtime, where the script can call only one-shot
//! subagents.

mod input;
mod run;

use dsh_sdk::code::{Completion, Failure, Program, bindings, runtime};
use dsh_sdk::prelude::*;
use dsh_sdk::workflow::{Ending, Finished, Progress, Request, engine};
use run::Run;
use serde_json::json;
use std::rc::Rc;

/// Agents mostly wait for their model, so the default does not depend on the number of cores.
const DEFAULT_CONCURRENCY: u32 = 8;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// The subagent provider.
    provider: String,
    /// How many of one run's agents work at once. 0 is 8.
    #[schemars(range(max = 256))]
    max_concurrent_agents: u32,
    /// How many agents one run may start.
    #[schemars(range(min = 1))]
    max_total_agents: u32,
    /// How many items `parallel` and `pipeline` take.
    #[schemars(range(min = 1))]
    max_items_per_call: u32,
    /// How deep its agents may be, if the provider can tell. A root agent has depth 0.
    max_depth: u32,
    /// How long a script may compute without waiting.
    #[schemars(range(min = 1))]
    sync_timeout_ms: u64,
    /// How long a run waits for agents that it has cancelled.
    dispose_grace_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            provider: "spawn".into(),
            max_concurrent_agents: 0,
            max_total_agents: 1000,
            max_items_per_call: 4096,
            max_depth: 3,
            sync_timeout_ms: 5000,
            dispose_grace_ms: 5000,
        }
    }
}

impl State for Config {}

struct WorkflowEngine;
export!(WorkflowEngine: engine, bindings);

impl Plugin for WorkflowEngine {
    type Config = Config;

    async fn apply(_: Context, config: Config) -> Result<()> {
        config.install();
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(engine::NAME, "workflowEngine");
        manifest.optional(runtime::NAME).optional(dsh_sdk::subagent::subagents::NAME);
    }
}

impl engine::Guest for WorkflowEngine {
    async fn run(cx: &Context, request: Request, observer: Option<Callback>) -> Result<Finished> {
        let config = Config::get();
        let (meta, args) = (input::parse_meta(&request.meta)?, input::parse_args(request.args.as_deref())?);
        let (name, setup) = (meta.name.clone(), json!({"args": args, "maxItems": config.max_items_per_call}));
        let run = Rc::new(Run::new(cx, &request, meta, setup.to_string(), observer).await?);
        let bindings = Callback::shared(cx, bindings::NAME, run.clone())?;
        let program = Program {
            source: request.script,
            prelude: include_str!("prelude.js").into(),
            max_open_calls: Some(config.max_concurrent_agents)
                .filter(|limit| *limit > 0)
                .unwrap_or(DEFAULT_CONCURRENCY),
            busy_ms: Some(config.sync_timeout_ms),
            untimed: true,
            extra: None,
        };

        run.notify(Progress::RunStart(name)).await;
        let completion = runtime::run(&run.cx, program, bindings).await;
        let fatal_error = run.drain().await;
        let (ending, value) = match fatal_error.map_or_else(|| completion.and_then(script_result), Err) {
            _ if cx.is_cancelled() => (Ending::Cancelled, Err(Error::new("CANCELLED", "the workflow was cancelled"))),
            Ok(value) => (Ending::Completed, Ok(value)),
            Err(error) => (Ending::Failed, Err(error)),
        };
        run.notify(Progress::RunEnd(ending)).await;
        Ok(Finished { run_id: run.id.clone(), agents_started: run.started.get(), value: value?, extra: None })
    }
}

fn script_result(Completion { logs, value, failure, .. }: Completion) -> Result<String> {
    let Some(Failure { kind, message, line, .. }) = failure else { return Ok(value.unwrap_or("null".into())) };
    let code = match kind.as_str() {
        "syntax" => "SCRIPT_PARSE",
        "invalid-output" => "RESULT_UNSERIALIZABLE",
        _ => "SCRIPT_FAILED",
    };
    let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
    let logs = if logs.is_empty() { String::new() } else { format!("\nLogs:\n{}", logs.join("\n")) };
    Err(Error::new(code, format!("the script failed ({kind}{line}): {message}{logs}")))
}

impl bindings::Guest for WorkflowEngine {
    async fn call(via: &Callback, _: &Context, name: String, arguments: String) -> Result<String> {
        via.target::<Run>()?.call(&name, &arguments).await
    }
}
