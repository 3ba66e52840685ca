//! `workflow`: the model directs many subagents from a script, and sees only what the script returns.

use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, EventData};
use dsh_sdk::tools::{self, Call, Output, Tool};
use dsh_sdk::workflow::{AgentEnd, AgentStart, Ending, Finished, Progress, Request, engine, observer};
use serde_json::{Map, Value, json};

const DESCRIPTION: &str = "Run a JavaScript script that directs many subagents; only for large jobs that the user \
    wants fanned out. Globals: `agent(prompt, {label, schema, model}?)` gives its text, an object that fits `schema`, \
    or null if it failed; `parallel(thunks)`; `pipeline(items, ...stages)` with stages `(prev, item, i)`; \
    `phase(title)`; `log(text)`; `args`. No other tools, files or timers. A misused global or too many agents ends \
    the run, which can't be resumed.";

struct ToolWorkflow;
export!(ToolWorkflow: tools::tool, observer);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// What the model calls the tool.
    tool_name: String,
    /// How much of the returned value the model is shown.
    #[schemars(range(min = 1))]
    max_result_chars: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { tool_name: "workflow".into(), max_result_chars: 50_000 }
    }
}

impl State for Config {}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The body of an async function that returns JSON.
    script: String,
    meta: Meta,
    args: Option<Map<String, Value>>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Meta {
    name: String,
    description: String,
    when_to_use: Option<String>,
    #[serde(default)]
    phases: Vec<Phase>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Phase {
    title: String,
    detail: Option<String>,
    provider: Option<String>,
    model: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct WorkflowOutput {
    run_id: String,
    agents_started: u32,
    result: Value,
}

impl Output for WorkflowOutput {
    fn render(&self) -> String {
        let mut shown = self.result.as_str().map_or_else(|| self.result.to_string(), String::from);
        if let Some((cut, _)) = shown.char_indices().nth(Config::get().max_result_chars) {
            shown = format!("{}\n[Cut here; {} more characters.]", &shown[..cut], shown[cut..].chars().count());
        }
        format!("The workflow completed. Agents started: {}. It returned:\n{shown}", self.agents_started)
    }
}

/// Logs a run's progress in the session with this id.
struct Recorder(String);

impl Plugin for ToolWorkflow {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        Tool::new(&config.install().tool_name, DESCRIPTION).register(&cx, run).await
    }
}

async fn run(cx: &Context, call: &Call, Arguments { script, meta, args }: Arguments) -> Result<WorkflowOutput> {
    let parent = call.agent()?.to_owned();
    let recorder = Callback::new(cx, observer::NAME, Recorder(parent.clone()))?;
    let (meta, args) = (serde_json::to_string(&meta)?, args.map(|args| Value::Object(args).to_string()));
    let request = Request { script, meta, args, parent, subagent_provider: None, max_agents: None, extra: None };
    let Finished { run_id, agents_started, value, .. } = engine::run(cx, request, Some(recorder)).await?;
    Ok(WorkflowOutput { run_id, agents_started, result: serde_json::from_str(&value)? })
}

impl observer::Guest for ToolWorkflow {
    async fn notice(via: &Callback, cx: &Context, run_id: String, progress: Progress) -> Result<()> {
        let Some((name, data)) = event(&run_id, progress) else { return Ok(()) };
        let event = EventData::other(&format!("tool-workflow/{name}"), &data)?;
        session::append(cx, &via.target::<Recorder>()?.0, event).await.map(drop)
    }
}

fn event(run: &str, progress: Progress) -> Option<(&'static str, Value)> {
    let ending_name = |ending, failed| match ending {
        Ending::Completed => "completed",
        Ending::Failed => failed,
        Ending::Cancelled => "cancelled",
    };
    Some(match progress {
        Progress::RunStart(name) => ("run-start", json!({"runId": run, "name": name})),
        Progress::Phase(title) => ("phase", json!({"runId": run, "title": title})),
        Progress::Log(message) => ("log", json!({"runId": run, "message": message})),
        Progress::AgentStart(AgentStart { seq, label, phase, child_id, .. }) => {
            let mut data = json!({"runId": run, "seq": seq, "label": label, "childId": child_id});
            if let Some(phase) = phase {
                data["phase"] = phase.into();
            }
            ("agent-start", data)
        }
        Progress::AgentEnd(AgentEnd { seq, ending, .. }) => {
            ("agent-end", json!({"runId": run, "seq": seq, "outcome": ending_name(ending, "failed")}))
        }
        Progress::RunEnd(ending) => ("run-end", json!({"runId": run, "stopReason": ending_name(ending, "error")})),
        Progress::Other(_) => return None,
    })
}
