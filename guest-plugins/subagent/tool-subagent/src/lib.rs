//! Each row of this plugin registers one delegation tool, which uses one provider.

mod config;
mod job;

use config::{BackgroundMode, Config};
use dsh_sdk::jobs::{launcher, work};
use dsh_sdk::prelude::*;
use dsh_sdk::subagent::{Outcome, StopReason, continuable, subagents};
use dsh_sdk::tools::{self, Call, Output, Tool};

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// A few words, for display.
    description: String,
    prompt: String,
    run_in_background: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase", rename_all_fields = "camelCase")]
enum Delegated {
    Foreground { run_id: String, output: Vec<Block> },
    Background { job_id: String },
    Continuable { subagent_id: String },
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Block {
    Text { text: String },
}

impl Output for Delegated {
    fn render(&self) -> String {
        match self {
            Self::Foreground { output, .. } if output.is_empty() => "(the subagent gave no answer)".into(),
            Self::Foreground { output, .. } => output.iter().map(|Block::Text { text }| text.as_str()).collect(),
            Self::Background { job_id } => format!("started background subagent job {job_id}"),
            Self::Continuable { subagent_id } => format!("started subagent {subagent_id}"),
        }
    }
}

struct ToolSubagent;
export!(ToolSubagent: tools::tool, work);

impl Plugin for ToolSubagent {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        config.check().map_err(Error::config)?;
        // Asking about a built-in provider would wake the service at every start. One that is not there is reported by
        // each call, so the list of tools doesn't depend on which row starts first.
        let forks = match config.provider.as_str() {
            "spawn" => false,
            "fork" => true,
            name => subagents::providers(&cx).await?.iter().any(|it| it.name == name && it.inherits_context),
        };
        let hidden: &[&str] = if config.enable_run_in_background { &[] } else { &["run_in_background"] };
        let tool = Tool::new(&config.tool_name, describe(&config, forks)).parallel().without(hidden);
        tool.register(&cx, async move |cx, call, arguments| delegate(cx, call, &config, arguments).await).await
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(launcher::NAME);
    }
}

fn describe(config: &Config, forks: bool) -> String {
    let what = match forks {
        true => {
            "Hand a task to a subagent that sees this conversation's earlier turns, but not the current one. Use it \
             when the task needs more background than a prompt can give."
        }
        false => {
            "Hand a subagent a task that stands alone, such as a wide search or a review; do small things yourself. It \
             sees only the prompt, so put in all it needs and what to report."
        }
    };
    let how = match (config.enable_run_in_background, config.background_mode) {
        (false, _) => "Returns its answer.",
        (true, BackgroundMode::OneShot) => "Returns its answer, or with run_in_background a job id.",
        (true, BackgroundMode::Continuable) => {
            "Returns its id at once; its answer comes as a message, so go on or end your turn. \
             run_in_background: false waits for the answer."
        }
    };
    format!("{what} It works on your files and can't ask the user. {how}")
}

async fn delegate(cx: &Context, call: &Call, config: &Config, arguments: Arguments) -> Result<Delegated> {
    let Arguments { description, prompt, run_in_background } = arguments;
    if prompt.trim().is_empty() {
        return Err(Error::new("INVALID_ARGS", "`prompt` is empty; say what the subagent is to do"));
    }
    if run_in_background == Some(true) && !config.enable_run_in_background {
        return Err(Error::new("INVALID_ARGS", "this tool can't run in the background; leave out run_in_background"));
    }
    let (provider, request) = (config.provider.clone(), config.request(call.agent()?, description, prompt));
    match (config.background_mode, run_in_background) {
        (BackgroundMode::Continuable, None | Some(true)) if config.enable_run_in_background => {
            Ok(Delegated::Continuable { subagent_id: continuable::start(cx, provider, request).await? })
        }
        (BackgroundMode::OneShot, Some(true)) => {
            Ok(Delegated::Background { job_id: job::start(cx, provider, request).await? })
        }
        _ => {
            let started = subagents::start(cx, provider, request).await?;
            let run_id = started.id.clone();
            let text = answer(&started.finish(cx).await?)?;
            let output = if text.is_empty() { Vec::new() } else { vec![Block::Text { text }] };
            Ok(Delegated::Foreground { run_id, output })
        }
    }
}

fn answer(outcome: &Outcome) -> Result<String> {
    let code = match outcome.stop_reason {
        StopReason::Completed => return Ok(outcome.text()),
        StopReason::Aborted => "ABORTED",
        _ => "SUBAGENT_FAILED",
    };
    Err(Error::new(
        code,
        format!("the subagent {}.\n{}", outcome.stop_reason.verb(), outcome.failure_details()).trim_end(),
    ))
}
