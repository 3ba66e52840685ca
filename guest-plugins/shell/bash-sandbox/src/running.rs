//! A shell from its start to its exit.

use crate::capture::Capture;
use dsh_sdk::Blob;
use dsh_sdk::host::process_types::{ExitStatus, Output};
use dsh_sdk::prelude::*;
use dsh_sdk::shell::Captured;
use dsh_sdk::subprocess::child;
use futures::future::join;

pub struct Running<'a> {
    /// For what must go on after a timeout or a cancellation: ending the command, and saving its output.
    steady: Context,
    child: &'a Callback,
    stdout: Capture,
    stderr: Capture,
}

impl<'a> Running<'a> {
    pub fn new(cx: &Context, child: &'a Callback, stdout: Capture, stderr: Capture) -> Self {
        Self { steady: cx.detach(), child, stdout, stderr }
    }

    /// Feeds and reads at once, since a command may not take more input until its output is read.
    pub async fn converse(&mut self, cx: &Context, stdin: Option<String>) -> Result<ExitStatus> {
        let child = self.child;
        let feed = async {
            let Some(text) = stdin else { return Ok(()) };
            child::write(child, cx, Some(Blob::new(text.as_bytes()))).await?;
            child::write(child, cx, None).await
        };
        // A command is free to leave its input unread.
        let (exit, _) = join(self.read_until_exit(cx), feed).await;
        exit
    }

    /// Keeps reading meanwhile, so that a signal handler's last words neither block it nor get lost.
    pub async fn terminate(&mut self, grace_ms: u64) -> Result<ExitStatus> {
        let (child, cx) = (self.child, self.steady.clone());
        let (terminated, exit) = join(child::terminate(child, &cx, grace_ms), self.read_until_exit(&cx)).await;
        terminated.and(exit)
    }

    /// Stdout and stderr.
    pub async fn finish(self) -> (Captured, Captured) {
        (self.stdout.finish(&self.steady).await, self.stderr.finish(&self.steady).await)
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
                    Output::Stdout(bytes) => self.stdout.push(&self.steady, &bytes).await,
                    Output::Stderr(bytes) => self.stderr.push(&self.steady, &bytes).await,
                    Output::Exit(status) => return Ok(status),
                }
            }
        }
    }
}
