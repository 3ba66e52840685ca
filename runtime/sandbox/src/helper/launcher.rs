//! The thread from which a monitor starts programs.
//!
//! Linux keeps namespaces, Landlock rules, capabilities and seccomp filters for each thread. So this thread confines
//! itself for good, and the monitor stays as it was. The thread serves the next call too if that needs the same
//! confinement.

use std::io;
use std::process::Command;
use std::sync::mpsc;
use std::thread::{self, Scope};

use super::isolation::Isolation;
use crate::wire::{Failure, Launch};

/// The result of confining the thread, with the command that the program must be wrapped in, if any.
pub(super) type Confined = Result<Option<Command>, Failure>;

type Job<'a> = Box<dyn FnOnce() + Send + 'a>;

pub(super) struct Launcher<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    isolation: &'env Isolation,
    /// The thread ends when this is dropped.
    jobs: Option<mpsc::Sender<Job<'scope>>>,
}

impl<'scope, 'env> Launcher<'scope, 'env> {
    pub fn new(scope: &'scope Scope<'scope, 'env>, isolation: &'env Isolation) -> Self {
        Self { scope, isolation, jobs: None }
    }

    /// Has a thread under the launch's plan do `work`. No process of an earlier call may be left.
    pub fn run_confined(
        &mut self,
        launch: Launch,
        work: impl FnOnce(Launch, Confined) + Send + 'scope,
    ) -> io::Result<()> {
        let isolation = self.isolation;
        if let Some(jobs) = self.jobs.as_ref().filter(|_| isolation.last_entry_suits(&launch.plan)) {
            return jobs.send(Box::new(move || work(launch, Ok(None)))).map_err(|_| io::ErrorKind::BrokenPipe.into());
        }
        let (jobs, later) = mpsc::channel::<Job>();
        thread::Builder::new().spawn_scoped(self.scope, move || {
            let confined = isolation.enter(&launch.plan).map_err(|error| Failure::Sandbox(error.to_string()));
            work(launch, confined);
            later.into_iter().for_each(|job| job());
        })?;
        self.jobs = Some(jobs);
        Ok(())
    }

    /// Ends the thread, and frees its mounts.
    pub fn release(&mut self) {
        self.jobs = None;
        self.isolation.release();
    }
}
