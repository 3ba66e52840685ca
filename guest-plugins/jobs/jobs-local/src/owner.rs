//! One agent's jobs.

use crate::history;
use crate::job::LocalJob;
use dsh_sdk::jobs::{JobSpec, work};
use dsh_sdk::prelude::*;
use dsh_sdk::{Canceller, debug, task};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

pub struct Owner {
    /// The agent's own context, which is cancelled when the agent is gone.
    pub cx: Context,
    jobs: RefCell<Vec<Rc<LocalJob>>>,
    started_by_kind: RefCell<BTreeMap<String, u32>>,
    /// How many jobs are admitted and still in `begin`.
    starting: Cell<usize>,
}

impl Owner {
    /// `used_ids` are those of the session's earlier runs, oldest first.
    pub fn new(cx: Context, used_ids: &[String]) -> Self {
        let numbered = used_ids.iter().filter_map(|id| id.rsplit_once('-'));
        let counts = numbered.filter_map(|(kind, number)| Some((kind.to_string(), number.parse().ok()?)));
        Self { cx, jobs: RefCell::default(), started_by_kind: RefCell::new(counts.collect()), starting: Cell::new(0) }
    }

    pub fn jobs(&self) -> Vec<Rc<LocalJob>> {
        self.jobs.borrow().clone()
    }

    pub async fn start(&self, cx: &Context, spec: JobSpec, work: Callback, max_running: usize) -> Result<String> {
        let live = self.starting.get() + self.jobs.borrow().iter().filter(|job| !job.has_ended()).count();
        if live >= max_running {
            let message =
                format!("the limit of {max_running} running jobs is reached; wait for one, or end one with job_kill");
            return Err(Error::new("TOO_MANY_JOBS", message));
        }
        let canceller = Canceller::new(&cx.detach());
        self.starting.update(|count| count + 1);
        let has_begun = dsh_sdk::extra::get(&spec.extra, "begun") == true;
        let begun = if has_begun { Ok(()) } else { work::begin(&work, &canceller.context()).await };
        self.starting.update(|count| count - 1);
        begun?;

        let (id, agent) = (self.next_id(&spec.kind), spec.agent.clone());
        let job = Rc::new(LocalJob::new(id.clone(), spec, work.clone(), canceller));
        self.jobs.borrow_mut().push(job.clone());
        if let Err(error) = history::log_start(&self.cx, &agent, id.clone(), job.title()).await {
            debug!("the start of the job {id} is not in the log: {error}");
        }
        // The caller or the agent is gone, so nobody would learn the job's id.
        if cx.is_cancelled() || self.cx.is_cancelled() {
            job.abandon();
        }
        let owner = self.cx.clone();
        task::spawn(async move { job.run(&owner, work).await });
        cx.check().map(|()| id)
    }

    fn next_id(&self, kind: &str) -> String {
        let mut started = self.started_by_kind.borrow_mut();
        let count = started.entry(kind.into()).or_default();
        *count = count.saturating_add(1);
        format!("{kind}-{count}")
    }
}
