//! Runs a one-shot child as a background job.

use dsh_sdk::available;
use dsh_sdk::jobs::{self, EndKind, Ending, JobSpec, Work, launcher};
use dsh_sdk::prelude::*;
use dsh_sdk::subagent::{Request, Started, StopReason, subagents};
use std::cell::Cell;

struct Job {
    provider: String,
    request: Request,
    started: Cell<Option<Started>>,
}

pub async fn start(cx: &Context, provider: String, request: Request) -> Result<String> {
    if !available(launcher::NAME) {
        return Err(Error::new("UNAVAILABLE", "this profile has no background jobs; leave out run_in_background"));
    }
    let (agent, label) = (request.parent.clone(), request.label.clone().unwrap_or_default());
    let spec = JobSpec { agent, kind: "subagent".into(), label, awaited: true, extra: None };
    launcher::start(cx, spec, jobs::offer(cx, Job { provider, request, started: Cell::new(None) })?).await
}

impl Work for Job {
    async fn begin(&self, cx: &Context) -> Result<()> {
        self.started.set(Some(subagents::start(cx, self.provider.clone(), self.request.clone()).await?));
        Ok(())
    }

    async fn run(&self, cx: &Context) -> Result<Ending> {
        let started = self.started.take().ok_or_else(|| Error::new("INVALID", "call `begin` first"))?;
        let outcome = started.finish(cx).await?;
        let (kind, detail, output) = match outcome.stop_reason {
            StopReason::Completed => (EndKind::Completed, None, outcome.text()),
            StopReason::Aborted => (EndKind::Killed, None, outcome.failure_details()),
            failure => (EndKind::Failed, Some(failure.name().into()), outcome.failure_details()),
        };
        Ok(Ending { kind, detail, output: Some(output), extra: None })
    }
}
