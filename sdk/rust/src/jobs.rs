//! Work that goes on after the tool call that started it.

pub use crate::wit::jobs::{types::*, *};
use crate::{Callback, Context, Error, Plugin, Result};
use futures::future::LocalBoxFuture;
use std::cell::Cell;
use std::rc::Rc;

/// What one job does, as `dsh:jobs/work` describes it. Export `jobs::work`.
#[allow(async_fn_in_trait, reason = "guests have one thread, so futures need not be Send")]
pub trait Work: 'static {
    async fn begin(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    async fn run(&self, cx: &Context) -> Result<Ending>;

    async fn read(&self, _cx: &Context) -> Result<String> {
        Ok(String::new())
    }
}

/// The callback for [`launcher::start`].
pub fn offer(cx: &Context, work: impl Work) -> Result<Callback> {
    Callback::new::<Rc<dyn Erased>>(cx, work::NAME, Rc::new(work))
}

/// Runs `body` as a job that has only a final answer, and gives the job's id. Export `jobs::work`.
pub async fn start(
    cx: &Context,
    spec: JobSpec,
    body: impl AsyncFnOnce(&Context) -> Result<Ending> + 'static,
) -> Result<String> {
    launcher::start(cx, spec, offer(cx, Once(Cell::new(Some(body))))?).await
}

struct Once<F>(Cell<Option<F>>);

impl<F: AsyncFnOnce(&Context) -> Result<Ending> + 'static> Work for Once<F> {
    async fn run(&self, cx: &Context) -> Result<Ending> {
        self.0.take().ok_or_else(|| Error::new("INVALID", "a job runs only once"))?(cx).await
    }
}

trait Erased {
    fn begin<'a>(&'a self, cx: &'a Context) -> LocalBoxFuture<'a, Result<()>>;
    fn run<'a>(&'a self, cx: &'a Context) -> LocalBoxFuture<'a, Result<Ending>>;
    fn read<'a>(&'a self, cx: &'a Context) -> LocalBoxFuture<'a, Result<String>>;
}

impl<W: Work> Erased for W {
    fn begin<'a>(&'a self, cx: &'a Context) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(Work::begin(self, cx))
    }

    fn run<'a>(&'a self, cx: &'a Context) -> LocalBoxFuture<'a, Result<Ending>> {
        Box::pin(Work::run(self, cx))
    }

    fn read<'a>(&'a self, cx: &'a Context) -> LocalBoxFuture<'a, Result<String>> {
        Box::pin(Work::read(self, cx))
    }
}

impl<P: Plugin> work::Guest for P {
    async fn begin(via: &Callback, cx: &Context) -> Result<()> {
        via.target::<Rc<dyn Erased>>()?.begin(cx).await
    }

    async fn run(via: &Callback, cx: &Context) -> Result<Ending> {
        via.target::<Rc<dyn Erased>>()?.run(cx).await
    }

    async fn read(via: &Callback, cx: &Context) -> Result<String> {
        via.target::<Rc<dyn Erased>>()?.read(cx).await
    }
}

impl JobSpec {
    /// The job of a shell command, which a run does not wait for.
    pub fn of_command(agent: String, kind: String, request: &crate::shell::ShellRequest) -> Self {
        let mut spec = Self { agent, kind, label: request.command.clone(), awaited: false, extra: None };
        if let Some(id) = crate::extra::get_as::<String>(&request.extra, "callId") {
            crate::extra::set(&mut spec.extra, "callId", id);
        }
        spec
    }
}

impl Ending {
    pub fn new(kind: EndKind) -> Self {
        Self { kind, detail: None, output: None, extra: None }
    }
}

impl JobStatus {
    /// The status as it is written for models and in logs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Stopping => "stopping",
            Self::Ended(EndKind::Completed) => "completed",
            Self::Ended(EndKind::Killed) => "killed",
            Self::Ended(EndKind::Failed) => "failed",
        }
    }

    pub fn has_ended(self) -> bool {
        matches!(self, Self::Ended(_))
    }
}
