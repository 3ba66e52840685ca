//! `ralph`: fresh subagents take turns at one objective, and pass on only the workspace and a short report.

use dsh_sdk::prelude::*;
use dsh_sdk::schema;
use dsh_sdk::tools::{self, Call, Output, Tool};
use dsh_sdk::workflow::{Finished, Request, engine};
use serde_json::json;

const DESCRIPTION: &str = "Have fresh subagents work on one objective in rounds until it is complete or blocked. Use \
    it only when the user asks for a Ralph loop. A round gets just the objective and the last round's report. \
    Nothing checks a claim of completion, so verify it. The call fails if a round does.";

struct ToolRalph;
export!(ToolRalph: tools::tool);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// It should start children with no history, and must support output schemas.
    subagent_provider: String,
    /// The default, and the most that a call may ask for.
    #[schemars(range(min = 1))]
    max_rounds: u32,
    /// The longest report, as JSON.
    #[schemars(range(min = 1))]
    max_handoff_chars: usize,
    /// How much of the last report the model is shown.
    #[schemars(range(min = 1))]
    max_result_chars: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { subagent_provider: "spawn".into(), max_rounds: 256, max_handoff_chars: 16_384, max_result_chars: 16_384 }
    }
}

impl State for Config {}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Arguments {
    /// All that a round is told.
    objective: String,
    max_rounds: Option<u32>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Report {
    status: Status,
    summary: String,
    /// What was checked, and what that showed.
    evidence: Vec<String>,
    next_steps: Vec<String>,
    /// Empty unless blocked.
    blocker: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    Continue,
    Complete,
    Blocked,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum FinalStatus {
    Complete,
    Blocked,
    BudgetLimited,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct LoopResult {
    status: FinalStatus,
    rounds_started: u32,
    report: Report,
}

/// The value that `rounds.js` returns.
#[derive(Deserialize)]
#[serde(untagged)]
enum ScriptResult {
    Ended(LoopResult),
    Failed { fault: String, previous: Option<Report> },
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct RalphOutput {
    run_id: String,
    agents_started: u32,
    result: LoopResult,
}

impl Report {
    fn truncated_json(&self) -> String {
        let (json, max_chars) = (json!(self).to_string(), Config::get().max_result_chars);
        json.char_indices()
            .nth(max_chars)
            .map_or_else(|| json.clone(), |(cut, _)| format!("{}\n[Cut here.]", &json[..cut]))
    }
}

impl Output for RalphOutput {
    fn render(&self) -> String {
        let LoopResult { status, rounds_started, report } = &self.result;
        let status = match status {
            FinalStatus::Complete => "complete, by its own account",
            FinalStatus::Blocked => "blocked",
            FinalStatus::BudgetLimited => "budget-limited, with work left",
        };
        format!("The loop is {status}. Rounds: {rounds_started}. The last report:\n{}", report.truncated_json())
    }
}

impl Plugin for ToolRalph {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        config.install();
        Tool::new("ralph", DESCRIPTION).register(&cx, run).await
    }
}

async fn run(cx: &Context, call: &Call, Arguments { objective, max_rounds }: Arguments) -> Result<RalphOutput> {
    let config = Config::get();
    let max_rounds = max_rounds.unwrap_or(config.max_rounds);
    if objective.trim().is_empty() {
        return Err(Error::new("INVALID_ARGS", "the objective is blank; say what must be achieved"));
    }
    if !(1..=config.max_rounds).contains(&max_rounds) {
        return Err(Error::new("INVALID_ARGS", format!("maxRounds must be from 1 to {}", config.max_rounds)));
    }
    let (schema, max_chars) = (schema::of_parameters::<Report>(), config.max_handoff_chars);
    let args = json!({"objective": objective.trim(), "maxRounds": max_rounds, "maxChars": max_chars, "schema": schema});
    let request = Request {
        script: include_str!("rounds.js").into(),
        meta: json!({"name": "ralph", "description": "Fresh agents take turns at one objective"}).to_string(),
        args: Some(args.to_string()),
        parent: call.agent()?.into(),
        subagent_provider: Some(config.subagent_provider.clone()),
        max_agents: Some(max_rounds),
        extra: None,
    };
    let Finished { run_id, agents_started, value, .. } = engine::run(cx, request, None).await?;
    match serde_json::from_str(&value)? {
        ScriptResult::Ended(result) => Ok(RalphOutput { run_id, agents_started, result }),
        ScriptResult::Failed { fault, previous } => {
            let previous = previous.map(|report| format!(" The report before it:\n{}", report.truncated_json()));
            Err(Error::new("ROUND_FAILED", format!("round {agents_started} {fault}.{}", previous.unwrap_or_default())))
        }
    }
}
