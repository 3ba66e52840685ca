//! Runs one task, prints the answer and exits.

mod denials;
mod events;
mod images;
mod input;
mod open;
mod outcome;
mod setup;
mod stdout;
mod task_run;

use dsh_agent_control::halt::{Cause, Halt};
use dsh_agent_control::meter::{self, Meter};
use dsh_sdk::agent::{agents, revival};
use dsh_sdk::headless::types::{Opening, RunOptions};
use dsh_sdk::headless::{progress, startup};
use dsh_sdk::host::app;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, archive, custody};
use dsh_sdk::structured_output::structured_output;
use dsh_sdk::{attachments, commands, llm, plan, preset, skill, task, tools};
use events::EventStream;
use outcome::{Answer, Ending, Report};
use std::rc::Rc;
use stdout::Stdout;
use task_run::TaskRun;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    task: String,
}

struct Runner;
export!(Runner: session::created, session::event, session::disposed, tools::result, llm::stream, llm::chunks);

impl Plugin for Runner {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        // The options come from the startup service rather than from config, where a patch would replace them.
        let options = startup::options(&cx).await?;
        task::spawn(async move {
            app::ready().await;
            let report = Rc::new(Report::new(options.json_lines));
            let halt = Halt::watch(&cx, options.limits);
            let stdout = options.json_lines.then(|| Stdout::open(&cx, halt.clone()));
            let mut ending =
                run(&cx, config.task, options, &report, halt, stdout.clone()).await.unwrap_or_else(Ending::Failed);
            if let Some(stdout) = stdout
                && let Err(error) = stdout.flush().await
            {
                ending = ending.or_failed(error);
            }
            app::exit(report.end(ending));
        });
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(progress::NAME).optional(archive::NAME).optional(custody::NAME).optional(revival::NAME);
        manifest.optional(commands::commands::NAME).optional(skill::skills::NAME).optional(structured_output::NAME);
        manifest.optional(plan::mode::NAME).optional(preset::presets::NAME).optional(attachments::attachments::NAME);
    }
}

impl llm::chunks::Guest for Runner {
    async fn next(via: &Callback, cx: &Context) -> Result<Vec<llm::Chunk>> {
        meter::next(via, cx).await
    }
}

async fn run(
    cx: &Context,
    task: String,
    options: RunOptions,
    report: &Rc<Report>,
    halt: Rc<Halt>,
    stdout: Option<Rc<Stdout>>,
) -> Result<Ending> {
    let (signalled, counted) = (halt.clone(), report.clone());
    task::spawn(async move { signalled.trigger(Cause::Signal(app::stop_requested().await)) });
    // The meter is installed only if its counts are used, so that other runs don't pay for it.
    let cost_budget = meter::cost_budget(&options.extra);
    if report.is_json || cost_budget.is_some() || options.limits.steps.or(options.limits.tokens).is_some() {
        meter::install(cx, options.limits, cost_budget, &halt, move |meter: &Meter| {
            counted.set("steps", meter.steps.get());
            counted.set("usage", meter.tokens.get());
        })?;
    }
    let stream = stdout.map(|stdout| EventStream::install(cx, report, stdout)).transpose()?;
    setup::check(cx, &options).await?;
    let has_named_input = input::warn_if_unread();

    let id = open::open(cx, &options.opening).await?;
    report.set_session(Some(&id));
    let task_run = TaskRun::new(cx, &id, &halt).await?;
    let result = async {
        setup::apply(cx, &id, &options).await?;
        let images = images::attach(cx, &id, &options.images).await?;
        task_run.run(task, options.attachment.clone(), images).await
    };
    let ending = task_run.shut_down(result.await).await;

    let is_on_screen = progress::finish(cx).await == Ok(true);
    // A slow writer may have had nothing in the pipe at the start.
    _ = has_named_input || input::warn_if_unread();
    let answer = match options.output_schema {
        Some(_) => structured_output::take(cx, id.clone()).await.map(Answer::Structured),
        None => task_run.answer(is_on_screen).await,
    };
    let ending = answer.and_then(|answer| report.answer(answer, ending)).unwrap_or_else(Ending::Failed);

    let is_unused = !task_run.has_begun() && matches!(options.opening, Opening::Fresh | Opening::Fork(_));
    // A run that failed keeps its own reason, which is often why it could not be stored.
    if let Err(error) = agents::dispose(cx, id.clone()).await {
        return Ok(ending.or_failed(error));
    }
    if let Some(stream) = stream {
        stream.drained(&id).await;
    }
    // An unused session is removed, because `--continue` would otherwise pick it.
    if is_unused && custody::remove(cx, id).await.is_ok() {
        report.set_session(None);
    }
    Ok(ending)
}
