//! The state of one workflow run, and the calls that its script can make.

use crate::Config;
use crate::input::{self, Meta, Task, invalid_argument};
use dsh_sdk::prelude::*;
use dsh_sdk::subagent::{self, ModelOptions, Outcome, Started, StopReason, subagents};
use dsh_sdk::task::{self, Signal, race};
use dsh_sdk::workflow::{AgentEnd, AgentStart, Ending, Progress, Request, observer};
use dsh_sdk::{Canceller, text, uuid};
use serde_json::Value;
use std::cell::{Cell, OnceCell};
use std::time::Duration;

const MAX_LABEL_BYTES: usize = 64;
/// Observers may store what they receive, so a script that logs in a loop is forwarded only up to this many times.
const MAX_NOTES: u32 = 1000;
const MAX_NOTE_BYTES: usize = 2048;

pub struct Run {
    pub id: String,
    /// A fatal error cancels this context, which ends the script and its agents.
    pub cx: Context,
    pub started: Cell<u32>,
    canceller: Canceller,
    parent: String,
    provider: String,
    max_depth: Option<u32>,
    max_agents: u32,
    meta: Meta,
    /// The JSON that `prelude.js` asks for when it starts.
    setup: String,
    observer: Option<Callback>,
    agents_requested: Cell<u32>,
    notes: Cell<u32>,
    open_calls: Cell<u32>,
    call_closed: Signal,
    fatal_error: OnceCell<Error>,
}

impl Run {
    pub async fn new(
        cx: &Context,
        request: &Request,
        meta: Meta,
        setup: String,
        observer: Option<Callback>,
    ) -> Result<Self> {
        let config = Config::get();
        let provider = request.subagent_provider.as_ref().unwrap_or(&config.provider).clone();
        let providers = subagents::providers(cx).await.map_err(cannot_start)?;
        let info = providers.iter().find(|info| info.name == provider);
        let info = info.ok_or_else(|| cannot_start(format!("there is no subagent provider `{provider}`")))?;
        let canceller = Canceller::new(cx);
        Ok(Self {
            id: uuid(),
            cx: canceller.context(),
            started: Cell::new(0),
            canceller,
            parent: request.parent.clone(),
            provider,
            max_depth: info.capabilities.depth_limit.then_some(config.max_depth),
            max_agents: request.max_agents.unwrap_or(u32::MAX).min(config.max_total_agents),
            meta,
            setup,
            observer,
            agents_requested: Cell::new(0),
            notes: Cell::new(0),
            open_calls: Cell::new(0),
            call_closed: Signal::default(),
            fatal_error: OnceCell::new(),
        })
    }

    /// Serves a call from the script. Any error ends the run.
    pub async fn call(&self, name: &str, arguments: &str) -> Result<String> {
        self.cx.check()?;
        self.open_calls.update(|open_calls| open_calls + 1);
        let answer = self.dispatch(name, arguments).await;
        if let Some(error) = answer.as_ref().err().filter(|_| !self.cx.is_cancelled()) {
            _ = self.fatal_error.set(error.clone());
            self.canceller.cancel();
        }
        self.open_calls.update(|open_calls| open_calls - 1);
        self.call_closed.notify();
        answer
    }

    /// Cancels the remaining agents and waits for them. Returns the fatal error that ended the run, if there was one.
    pub async fn drain(&self) -> Option<Error> {
        self.canceller.cancel();
        self.call_closed.until(|| self.open_calls.get() == 0).await;
        self.fatal_error.get().cloned()
    }

    pub async fn notify(&self, progress: Progress) {
        if let Some(handle) = &self.observer {
            _ = observer::notice(handle, &self.cx.detach(), self.id.clone(), progress).await;
        }
    }

    async fn dispatch(&self, name: &str, arguments: &str) -> Result<String> {
        let arguments: Value = serde_json::from_str(arguments).map_err(|error| invalid_argument(error.to_string()))?;
        let note = text::head(arguments.as_str().unwrap_or_default(), MAX_NOTE_BYTES).to_owned();
        let progress = match name {
            "setup" => return Ok(self.setup.clone()),
            "agent" => return self.agent(input::parse_task(arguments)?).await,
            "phase" => Progress::Phase(note),
            "log" => Progress::Log(note),
            "too-many" => return Err(Error::new("ITEM_CAP", format!("{note} at most; work in batches"))),
            _ => return Err(invalid_argument(note)),
        };
        if self.notes.replace(self.notes.get().saturating_add(1)) < MAX_NOTES {
            self.notify(progress).await;
        }
        Ok("null".into())
    }

    async fn agent(&self, task: Task) -> Result<String> {
        if self.agents_requested.replace(self.agents_requested.get() + 1) >= self.max_agents {
            let message = format!("a workflow can start {} agents; give each more of the work", self.max_agents);
            return Err(Error::new("AGENT_CAP", message));
        }
        let label = task.label.as_deref().or(task.prompt.trim().lines().next()).unwrap_or_default();
        let (label, phase) = (text::head(label, MAX_LABEL_BYTES).to_owned(), task.phase.clone());
        let (is_structured, request) = (task.schema.is_some(), self.request(task, label.clone()));
        let Started { id, run } =
            subagents::start(&self.cx, self.provider.clone(), request).await.map_err(cannot_start)?;

        self.started.update(|started| started + 1);
        let seq = self.started.get();
        self.notify(Progress::AgentStart(AgentStart { seq, label, phase, child_id: id, extra: None })).await;
        let grace_expired = async {
            self.cx.cancelled().await;
            task::sleep(Duration::from_millis(Config::get().dispose_grace_ms)).await;
            Err(Error::aborted())
        };
        let outcome = race(subagent::run::finish(&run, &self.cx), grace_expired).await;
        let value = outcome.map(|outcome| agent_result(outcome, is_structured));
        let ending = match value {
            Ok(Some(_)) => Ending::Completed,
            _ if self.cx.is_cancelled() => Ending::Cancelled,
            _ => Ending::Failed,
        };
        self.notify(Progress::AgentEnd(AgentEnd { seq, ending, extra: None })).await;
        let value = value.map_err(|error| Error::new("AGENT_RESULT", format!("agent {seq} was lost: {error}")))?;
        Ok(value.unwrap_or("null".into()))
    }

    /// Builds the subagent request. The task's own model is used if it names one, then its phase's, then the parent's.
    fn request(&self, task: Task, label: String) -> subagent::Request {
        let phase = self.meta.phases.iter().find(|phase| task.phase.as_ref() == Some(&phase.title));
        let provider = task.provider.or(phase.and_then(|phase| phase.provider.clone()));
        let model = task.model.or(phase.and_then(|phase| phase.model.clone()));
        let is_chosen = provider.is_some() || model.is_some();
        subagent::Request {
            label: Some(label),
            model: is_chosen.then_some(ModelOptions { provider, model, max_tokens: None, extra: None }),
            output_schema: task.schema.map(|schema| schema.to_string()),
            max_depth: self.max_depth,
            ..subagent::Request::new(&self.parent, task.prompt)
        }
    }
}

/// Returns the agent's result as JSON, or `None` if the agent failed.
fn agent_result(outcome: Outcome, is_structured: bool) -> Option<String> {
    let value = if is_structured { outcome.structured } else { Some(Value::from(outcome.text()).to_string()) };
    value.filter(|_| outcome.stop_reason == StopReason::Completed)
}

fn cannot_start(why: impl std::fmt::Display) -> Error {
    Error::new("AGENT_START", format!("the workflow can't start an agent: {why}"))
}
