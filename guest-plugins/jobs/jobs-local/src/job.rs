//! One job, from its start to its end.

use crate::history;
use dsh_sdk::jobs::{EndKind, Ending, Job, JobOutput, JobSpec, JobStatus, done, work};
use dsh_sdk::prelude::*;
use dsh_sdk::task::{self, Signal};
use dsh_sdk::{Canceller, SandboxMode, debug, extra, now, text, warn};
use std::cell::{Cell, RefCell};
use std::time::Duration;

const STOPPED_BECAUSE: &str = "stoppedBecause";

pub struct LocalJob {
    state: RefCell<Job>,
    canceller: Canceller,
    /// Dropped once the job has ended and its last output has been read.
    work: RefCell<Option<Callback>>,
    answer: RefCell<Option<String>>,
    waiters: Cell<u32>,
    /// The job has ended, and the listeners of `done` have returned.
    is_settled: Cell<bool>,
    /// The job was stopped without the model's knowledge.
    is_abandoned: Cell<bool>,
    changed: Signal,
}

impl LocalJob {
    pub fn new(id: String, spec: JobSpec, work: Callback, canceller: Canceller) -> Self {
        let (status, started_at) = (JobStatus::Running, now());
        let state = Job { id, spec, status, detail: None, started_at, finished_at: None, reported: false, extra: None };
        Self {
            state: state.into(),
            canceller,
            work: Some(work).into(),
            answer: RefCell::default(),
            waiters: Cell::new(0),
            is_settled: Cell::new(false),
            is_abandoned: Cell::new(false),
            changed: Signal::default(),
        }
    }

    pub fn snapshot(&self) -> Job {
        self.state.borrow().clone()
    }

    pub fn id(&self) -> String {
        self.state.borrow().id.clone()
    }

    /// The id and the start of the label, for messages to the user.
    pub fn title(&self) -> String {
        let Job { id, spec, .. } = &*self.state.borrow();
        format!("{id} ({})", text::head(spec.label.trim().lines().next().unwrap_or_default(), 80))
    }

    pub fn has_ended(&self) -> bool {
        self.state.borrow().status.has_ended()
    }

    pub fn is_awaited(&self) -> bool {
        self.state.borrow().spec.awaited
    }

    pub fn is_settled(&self) -> bool {
        self.is_settled.get()
    }

    pub async fn settled(&self) {
        self.changed.until(|| self.is_settled()).await;
    }

    /// `owner` is the owning agent's context.
    pub async fn run(&self, owner: &Context, work: Callback) {
        let cx = self.canceller.context();
        let ending = work::run(&work, &cx).await.unwrap_or_else(|error| match cx.is_cancelled() {
            true => Ending::new(EndKind::Killed),
            false => Ending { detail: Some(error.message), ..Ending::new(EndKind::Failed) },
        });
        let (id, agent) = (self.id(), self.state.borrow().spec.agent.clone());
        if !self.is_abandoned.get() && !owner.is_cancelled() {
            _ = history::log_ends(owner, &agent, vec![id]).await.inspect_err(|error| debug!("{error}"));
        }
        self.answer.replace(ending.output);
        let job = {
            let mut job = self.state.borrow_mut();
            (job.status, job.detail, job.finished_at) = (JobStatus::Ended(ending.kind), ending.detail, Some(now()));
            if extra::get(&ending.extra, "failed") == true {
                extra::set(&mut job.extra, "failed", true);
            }
            // A wait would not tell the model that it was the user who stopped the job.
            job.reported |= self.waiters.get() > 0 && extra::get(&job.extra, STOPPED_BECAUSE).is_null();
            job.clone()
        };
        self.changed.notify();
        let kind = job.spec.kind.clone();
        if let Err(error) = done::dispatch(owner, Some(&kind), || job).await
            && !owner.is_cancelled()
        {
            warn!("the end of the job {} could not be reported: {error}", self.title());
        }
        self.is_settled.set(true);
        self.changed.notify();
    }

    pub async fn read(&self, cx: &Context) -> Result<JobOutput> {
        // The status comes first, so that a job shown as ended has no output left.
        let job = self.reported_if_ended();
        if let Some(text) = self.answer.borrow().clone() {
            return Ok(JobOutput { text, job });
        }
        let work = self.work.borrow().clone().filter(Callback::alive);
        let text = match work {
            Some(work) => work::read(&work, cx).await?,
            None => String::new(),
        };
        if job.status.has_ended() {
            self.work.take();
        }
        Ok(JobOutput { text, job })
    }

    pub async fn wait(&self, cx: &Context, limit: Duration) -> Result<Job> {
        self.waiters.update(|count| count + 1);
        let waited = cx.until_cancelled(task::race(self.changed.until(|| self.has_ended()), task::sleep(limit))).await;
        self.waiters.update(|count| count - 1);
        waited.map(|()| self.reported_if_ended())
    }

    pub fn kill(&self) -> Job {
        let mut job = self.state.borrow_mut();
        job.reported = true;
        if !job.status.has_ended() {
            job.status = JobStatus::Stopping;
            self.canceller.cancel();
        }
        job.clone()
    }

    /// Kills the job for the user. Unlike after its own kill, the model then needs a notice.
    pub fn stop(&self, reason: &str) {
        let mut job = self.state.borrow_mut();
        if job.status == JobStatus::Running {
            job.status = JobStatus::Stopping;
            extra::set(&mut job.extra, STOPPED_BECAUSE, reason);
            self.canceller.cancel();
        }
    }

    pub fn sandbox_mode(&self) -> SandboxMode {
        self.canceller.context().sandbox_mode()
    }

    /// Kills the job because its run or its agent is ending. The model is told so if the session is resumed.
    pub fn abandon(&self) {
        self.is_abandoned.update(|was| was || self.state.borrow().status == JobStatus::Running);
        self.kill();
    }

    fn reported_if_ended(&self) -> Job {
        let mut job = self.state.borrow_mut();
        job.reported |= job.status.has_ended();
        job.clone()
    }
}
