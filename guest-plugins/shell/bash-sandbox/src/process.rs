//! Drives a shell process from its start to its exit.

use crate::capture::Capture;
use dsh_sdk::Blob;
use dsh_sdk::host::process_types::{ExitStatus, Output};
use dsh_sdk::prelude::*;
use dsh_sdk::shell::Captured;
use dsh_sdk::subprocess::child;
use futures::future::join;

pub struct Process<'a> {
    /// A detached context for the work that must continue after a timeout or a cancellation: ending the command, and
    /// saving its output.
    detached: Context,
    child: &'a Callback,
    stdout: Capture,
    stderr: Capture,
}

impl<'a> Process<'a> {
    pub fn new(cx: &Context, child: &'a Callback, stdout: Capture, stderr: Capture) -> Self {
        Self { detached: cx.detach(), child, stdout, stderr }
    }

    /// Writes stdin and reads the output concurrently, since a command may not take more input until its output is
    /// read.
    pub async fn communicate(&mut self, cx: &Context, stdin: Option<String>) -> Result<ExitStatus> {
        let child = self.child;
        let feed = async {
            let Some(text) = stdin else { return Ok(()) };
            child::write(child, cx, Some(Blob::new(text.as_bytes()))).await?;
            child::write(child, cx, None).await
        };
        // A failed write is ignored, because a command is free to leave its input unread.
        let (exit, _) = join(self.read_until_exit(cx), feed).await;
        exit
    }

    /// Ends the command and keeps reading meanwhile, so that a signal handler's final output neither blocks it nor gets
    /// lost.
    pub async fn terminate(&mut self, grace_ms: u64) -> Result<ExitStatus> {
        let (child, cx) = (self.child, self.detached.clone());
        let (terminated, exit) = join(child::terminate(child, &cx, grace_ms), self.read_until_exit(&cx)).await;
        terminated.and(exit)
    }

    /// Returns what was captured of stdout and of stderr.
    pub async fn finish(self) -> (Captured, Captured) {
        (self.stdout.finish(&self.detached).await, self.stderr.finish(&self.detached).await)
    }

    async fn read_until_exit(&mut self, cx: &Context) -> Result<ExitStatus> {
        loop {
            cx.check()?;
            let outputs = child::next(self.child, cx).await?;
            if outputs.is_empty() {
                return Err(Error::new("INVALID", "the subprocess provider ended the output without an exit status"));
            }
            for output in outputs {
                match output {
                    Output::Stdout(bytes) => self.stdout.push(&self.detached, &bytes).await,
                    Output::Stderr(bytes) => self.stderr.push(&self.detached, &bytes).await,
                    Output::Exit(status) => return Ok(status),
                }
            }
        }
    }
}
