//! Runs one task, from preparing its workspace to its result.

use crate::Runner;
use crate::results::{COMPLETED, Outcome};
use crate::tasks::Task;
use crate::workspace::Workspace;
use dsh_agent_control::halt::Halt;
use dsh_agent_control::meter;
use dsh_retry_policy::RetryPolicy;
use dsh_sdk::agent::{AgentInfo, agents};
use dsh_sdk::headless::types::Limits;
use dsh_sdk::llm::Message;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, Header, InboxQueue, PluginEvent, SandboxModeEvent, TurnEndReason};
use dsh_sdk::{monotonic, task, warn};
use serde_json::{Value, json};

/// These errors are caused by the batch's setup, not by a task. The task gets no result, so it runs again once the
/// setup is fixed.
const FATAL_CODES: [&str; 7] = [
    "MISSING_CREDENTIAL",
    "INVALID_CREDENTIAL",
    "AUTH",
    "QUOTA",
    "NO_ADAPTER",
    "SANDBOX_UNAVAILABLE",
    "SESSION_NOT_STORED",
];

/// An error from this function stops the batch.
pub async fn run(runner: &Runner, task: &Task) -> Result<Outcome> {
    let (began, mut outcome) =
        (monotonic(), Outcome { id: task.id.clone(), meta: task.meta.clone(), ..Outcome::default() });
    let attempted = attempt(runner, task, &mut outcome).await;
    runner.stop.context().check()?;
    match attempted {
        Err(error) if FATAL_CODES.contains(&error.code.as_str()) => return Err(error),
        Err(Error { code, message }) => {
            (outcome.reason, outcome.error) = ("error".into(), Some(json!({"code": code, "message": message})));
        }
        Ok(reason) => outcome.reason = reason.into(),
    }
    outcome.duration_ms = (monotonic() - began).as_millis() as u64;
    Ok(outcome)
}

async fn attempt(runner: &Runner, task: &Task, outcome: &mut Outcome) -> Result<&'static str> {
    let (manager, out, cx) = (&runner.manager, &runner.batch.out, &runner.stop.context());
    let workspace = Workspace::prepare(cx, out, task).await?;
    let flags = manager.model_choice.borrow().clone();
    let model = task.model.clone().or(flags.model);
    let config = dsh_agent_control::ModelChoice { model, ..flags }.resolve_config(cx, None).await?;
    let header =
        Header::new(dsh_sdk::session::new_id(), Some(dsh_agent_control::real_folder(cx, &workspace.path()).await?));
    let agent = AgentInfo { header: Header { agent_preset: task.preset.clone(), ..header }, config, extra: None };
    let id = manager.create_from(agent).await?.header.id;
    outcome.session_id = Some(id.clone());
    let ending = task::race(run_agent(runner, task, &id, outcome), async {
        cx.cancelled().await;
        Err(Error::aborted())
    });
    let ending = ending.await;
    manager.close(&id).await?;
    let diff = format!("diffs/{}.diff", task.id);
    workspace.save_diff(cx, format!("{out}/{diff}")).await?;
    outcome.diff = Some(diff);
    if !runner.batch.keeps_workspaces {
        _ = workspace.remove().await.inspect_err(|error| warn!("{}: its workspace stays: {error}", task.id));
    }
    ending
}

async fn run_agent(runner: &Runner, task: &Task, id: &str, outcome: &mut Outcome) -> Result<&'static str> {
    let (cx, defaults) = (&agents::context_of(&runner.manager.cx, id.into()).await?, runner.batch.limits);
    let limits = Limits {
        steps: task.max_steps.map(u64::from).or(defaults.steps),
        tokens: task.token_budget.map(u64::from).or(defaults.tokens),
        milliseconds: task.timeout_seconds.map(|seconds| seconds.get().saturating_mul(1000)).or(defaults.milliseconds),
    };
    let halt = Halt::watch(cx, limits);
    let meter = meter::install(cx, limits, meter::cost_budget(&runner.batch.extra), &halt, |_| {})?;
    if let Some(mode) = task.permission {
        session::append(cx, id, SandboxModeEvent::new(mode).draft()?).await?;
    }
    agents::send(cx, id.into(), Message::user(&task.prompt), InboxQueue::NextTurn, true).await?;
    let settled = dsh_agent_control::wait_until_done(&halt.child_context(cx), id, 0).await;
    (outcome.steps, outcome.usage) = (meter.steps.get(), meter.tokens.get());
    outcome.text = dsh_agent_control::last_answer(cx, id, 0).await?.unwrap_or_default();
    outcome.outage = match &settled {
        Ok(Some(TurnEndReason::Error(failure))) => is_outage(&failure.code).then(|| failure.message.clone()),
        Err(_) => unanswered_retry(cx, id).await?,
        _ => None,
    };
    match (settled, halt.cause()) {
        (Err(_), Some(cause)) => Ok(cause.reason()),
        (Err(error), None) => Err(error),
        (Ok(Some(TurnEndReason::Completed)), _) => Ok(COMPLETED),
        (Ok(Some(TurnEndReason::Error(failure))), _) => Err(Error::new(&failure.code, failure.message)),
        (Ok(Some(TurnEndReason::MaxTokens)), _) => Ok("max-tokens"),
        (Ok(Some(TurnEndReason::Blocked)), _) => Ok("blocked"),
        (Ok(_), _) => Ok("aborted"),
    }
}

/// An empty reply is worth a retry too, but it shows that the server is up.
fn is_outage(code: &str) -> bool {
    RetryPolicy::default().covers(code) && code != "EMPTY_RESPONSE"
}

/// The failure that the agent was waiting out when a limit stopped it.
async fn unanswered_retry(cx: &Context, id: &str) -> Result<Option<String>> {
    let last = async |event_type: &str| {
        session::log::latest(cx, id.into(), event_type.into()).await.map(|event| event.map(|event| event.seq))
    };
    if last("llm/retry").await? <= last("assistant/message").await? {
        return Ok(None);
    }
    let failure = session::latest_data::<Value>(cx, id, "llm/retry").await?.unwrap_or_default()["failure"].take();
    Ok(failure["message"].as_str().filter(|_| failure["code"].as_str().is_some_and(is_outage)).map(String::from))
}
