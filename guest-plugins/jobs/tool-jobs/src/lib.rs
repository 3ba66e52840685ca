//! `job_list`, `job_output` and `job_kill`, and the notice that tells an agent of a job's end.

mod notices;
mod view;

use dsh_sdk::agent::{disposed, inbox};
use dsh_sdk::jobs::{done, jobs};
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{self, Call, Tool};
use view::{KillOutput, ListOutput, ReadOutput};

struct ToolJobs;
export!(ToolJobs: tools::tool, done, inbox, disposed);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// How long `job_output` waits when the call names no limit.
    wait_timeout_ms: u64,
    /// The longest that it waits.
    max_wait_timeout_ms: u64,
    completion_delivery: Delivery,
    /// How many turns notices may start between two messages from a person.
    max_consecutive_wakes: u32,
}
impl State for Config {}

/// What a notice does to an idle agent.
#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Delivery {
    Wakeup,
    Quiet,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            wait_timeout_ms: 30_000,
            max_wait_timeout_ms: 600_000,
            completion_delivery: Delivery::Wakeup,
            max_consecutive_wakes: 3,
        }
    }
}

impl Plugin for ToolJobs {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        if !(1..=config.max_wait_timeout_ms).contains(&config.wait_timeout_ms) {
            return Err(Error::config("waitTimeoutMs must be at least 1 and at most maxWaitTimeoutMs"));
        }
        let config = config.install();
        notices::start(
            &cx,
            if config.completion_delivery == Delivery::Quiet { 0 } else { config.max_consecutive_wakes },
        )?;

        let description = "List your background jobs with their ids and states, when you have lost an id or want to \
            know what still runs. It shows no output.";
        Tool::new("job_list", description).read_only().register(&cx, list).await?;
        let description = "Read what a background job wrote since the last read. You are told when one ends, so don't \
            poll; but a command may be ended once you give your final answer, so wait for any that matters.";
        Tool::new("job_output", description).read_only().reads_jobs().register(&cx, output).await?;
        let description = "Stop a background job and what it started, such as a server that you are done with. Use \
            it rather than kill. It takes a job's id, not a process id.";
        Tool::new("job_kill", description).register(&cx, kill).await
    }
}

#[derive(Deserialize, JsonSchema)]
struct ListArgs {}

async fn list(cx: &Context, call: &Call, _: ListArgs) -> Result<ListOutput> {
    Ok(jobs::all(cx, call.agent()?.into()).await?.into())
}

#[derive(Deserialize, JsonSchema)]
struct ReadArgs {
    job_id: String,
    /// Wait for its end first.
    wait: Option<bool>,
    /// How long to wait at most; the job then goes on.
    timeout_ms: Option<f64>,
}

async fn output(cx: &Context, call: &Call, ReadArgs { job_id, wait, timeout_ms }: ReadArgs) -> Result<ReadOutput> {
    let (agent, config) = (call.agent()?, Config::get());
    if wait == Some(true) {
        if timeout_ms.is_some_and(|limit| limit <= 0.0) {
            return Err(Error::new("INVALID_ARGS", "`timeout_ms` must be more than 0; leave it out for the default"));
        }
        let limit = timeout_ms.map_or(config.wait_timeout_ms, |limit| limit.ceil() as u64);
        jobs::wait(cx, agent.into(), job_id.clone(), limit.min(config.max_wait_timeout_ms)).await?;
    }
    Ok(jobs::read(cx, agent.into(), job_id).await?.into())
}

#[derive(Deserialize, JsonSchema)]
struct KillArgs {
    job_id: String,
    #[expect(dead_code, reason = "displays take it from the logged call")]
    reason: Option<String>,
}

async fn kill(cx: &Context, call: &Call, KillArgs { job_id, .. }: KillArgs) -> Result<KillOutput> {
    Ok(jobs::kill(cx, call.agent()?.into(), job_id).await?.into())
}
