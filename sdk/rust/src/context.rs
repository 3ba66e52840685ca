use crate::task::{self, race};
use crate::wit::kernel::wait;
use crate::{Blob, Canceller, Context, Error, Result, SandboxMode};
use futures::future::{Either, select};
use std::pin::pin;
use std::time::Duration;

impl Context {
    pub async fn cancelled(&self) {
        wait::cancelled(self).await;
    }

    /// Fails with `ABORTED` if the context is cancelled.
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::aborted()) } else { Ok(()) }
    }

    /// Drops `work` and fails with `ABORTED` once the context is cancelled. Use it for this plugin's own waits. A call
    /// to another plugin should be cancelled through its context and then awaited.
    pub async fn until_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        race(async { Ok(work.await) }, async {
            self.cancelled().await;
            Err(Error::aborted())
        })
        .await
    }

    /// Runs `work` to its end under a context that is cancelled after `limit`, and also returns whether the limit was
    /// reached.
    pub async fn with_timeout<T>(&self, limit: Duration, work: impl AsyncFnOnce(&Context) -> T) -> (T, bool) {
        self.with_deadline(task::deadline(limit), work).await
    }

    /// Like [`Context::with_timeout`], with a limit that is reached when `deadline` returns.
    pub async fn with_deadline<T>(
        &self,
        deadline: impl Future<Output = ()>,
        work: impl AsyncFnOnce(&Context) -> T,
    ) -> (T, bool) {
        let canceller = Canceller::new(self);
        let limited = canceller.context();
        match select(pin!(work(&limited)), pin!(deadline)).await {
            Either::Left((done, _)) => (done, false),
            Either::Right(((), work)) => {
                canceller.cancel();
                (work.await, true)
            }
        }
    }

    /// The mode that the host enforces for a caller's context.
    pub fn sandbox_mode(&self) -> SandboxMode {
        self.confinement().map_or(SandboxMode::ReadOnly, |confinement| confinement.mode)
    }
}

impl Clone for Context {
    fn clone(&self) -> Self {
        self.copy()
    }
}

impl SandboxMode {
    pub const ALL: [Self; 3] = [Self::ReadOnly, Self::WorkspaceWrite, Self::DangerFullAccess];

    /// The mode's name in config, prompts and logs.
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::WorkspaceWrite => "workspace-write",
            Self::DangerFullAccess => "danger-full-access",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.name() == name)
    }
}

impl Blob {
    pub fn to_vec(&self) -> Vec<u8> {
        self.read(0, u64::MAX)
    }
}
