//! Drives a shell process from its start to its exit.

use crate::capture::Capture;
use crate::{Config, denial};
use dsh_sdk::host::process_types::{Command, Enforcement, ExitStatus, Output};
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::{Denial, DeniedHosts, sandbox};
use dsh_sdk::shell::{Captured, ShellRequest};
use dsh_sdk::subprocess::{child, subprocess};
use dsh_sdk::{Blob, extra, tools};
use futures::future::join;
use std::rc::Rc;

/// This is the longest argument that Linux passes to a program.
const MAX_COMMAND_BYTES: usize = 128 * 1024 - 1;

/// Follows the hosts that a command is denied. A job keeps it while its `run` has the process.
pub struct HostWatch {
    cx: Context,
    child: Callback,
    denied: DeniedHosts,
}

impl HostWatch {
    pub async fn take(&self) -> Option<Denial> {
        self.denied.take(&self.cx, &self.child).await
    }
}

pub struct Process {
    /// A detached context for the work that must continue after a timeout or a cancellation: ending the command, and
    /// saving its output.
    detached: Context,
    child: Callback,
    /// The agent and the id of the call whose output this is.
    call: Option<(String, String)>,
    pub hosts: Rc<HostWatch>,
    pub enforcement: Enforcement,
    /// Stdout and stderr.
    pub captures: [Capture; 2],
}

impl Process {
    pub async fn start(cx: &Context, request: &ShellRequest) -> Result<Self> {
        let wrapped = sandbox::wrap(cx, command(request)?).await?;
        let child = subprocess::spawn(&wrapped.context, wrapped.command).await?;
        let captures = ["stdout", "stderr"].map(|label| Capture::new(label, request.agent.clone()));
        let hosts = Rc::new(HostWatch { cx: cx.detach(), child: child.clone(), denied: DeniedHosts::default() });
        let call = request.agent.clone().zip(extra::get_as(&request.extra, "callId"));
        Ok(Self { detached: cx.detach(), child, call, hosts, enforcement: wrapped.enforcement, captures })
    }

    /// Writes stdin and reads the output concurrently, since a command may not take more input until its output is
    /// read.
    pub async fn communicate(&mut self, cx: &Context, stdin: Option<String>) -> Result<ExitStatus> {
        let child = stdin.as_ref().map(|_| self.child.clone());
        let feed = async {
            let Some((text, child)) = stdin.zip(child.as_ref()) else { return Ok(()) };
            child::write(child, cx, Some(Blob::new(text.as_bytes()))).await?;
            child::write(child, cx, None).await
        };
        // A failed write is ignored, because a command is free to leave its input unread.
        let (exit, _) = join(self.read_until_exit(cx), feed).await;
        exit
    }

    /// Ends the command and keeps reading meanwhile, so that a signal handler's final output neither blocks it nor gets
    /// lost.
    pub async fn terminate(&mut self) -> Result<ExitStatus> {
        let (child, cx, grace_ms) = (self.child.clone(), self.detached.clone(), Config::get().grace_ms);
        let (terminated, exit) = join(child::terminate(&child, &cx, grace_ms), self.read_until_exit(&cx)).await;
        terminated.and(exit)
    }

    /// Returns what was captured of stdout and of stderr, and what the sandbox denied the command. Only refused hosts
    /// are known for sure, so the rest is looked for only after a failure.
    pub async fn finish(self, request: &ShellRequest, status: &ExitStatus) -> ([Captured; 2], Vec<Denial>) {
        let (cx, [stdout, stderr]) = (&self.detached, self.captures);
        let output = [stdout.finish(cx).await, stderr.finish(cx).await];
        if self.enforcement == Enforcement::Unconfined {
            return (output, Vec::new());
        }
        let mut denials = Vec::from_iter(self.hosts.take().await);
        if *status != ExitStatus::Code(0) {
            let has_denied_hosts = !self.hosts.denied.is_empty();
            denials.extend(denial::find(cx, request, status, &output, has_denied_hosts).await);
        }
        (output, denials)
    }

    async fn read_until_exit(&mut self, cx: &Context) -> Result<ExitStatus> {
        loop {
            cx.check()?;
            let outputs = child::next(&self.child, cx).await?;
            if outputs.is_empty() {
                return Err(Error::new("INVALID", "the subprocess provider ended the output without an exit status"));
            }
            for output in outputs {
                let (capture, bytes) = match output {
                    Output::Stdout(bytes) => (&mut self.captures[0], bytes),
                    Output::Stderr(bytes) => (&mut self.captures[1], bytes),
                    Output::Exit(status) => return Ok(status),
                };
                capture.push(&self.detached, &bytes).await;
                if let Some((agent, id)) = &self.call {
                    tools::report_progress(&self.detached, agent, id, &bytes).await;
                }
            }
        }
    }
}

fn command(request: &ShellRequest) -> Result<Command> {
    let size = request.command.len();
    if size > MAX_COMMAND_BYTES {
        let limit = format!("the command is {size} bytes long and the limit is {MAX_COMMAND_BYTES}");
        return Err(Error::new("SPAWN_FAILED", format!("{limit}; put it in a file and run that")));
    }
    let mut command = Command::script(&request.dialect, &request.command, &request.cwd)?;
    command.env.extend(request.env.iter().cloned());
    Ok(Command { pipe_stdin: request.stdin.is_some(), ..command })
}
