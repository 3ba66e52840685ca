//! The `shell` seam: each command is a new `bash -c` or `pwsh -Command`, inside the sandbox.

mod capture;
mod denial;
mod job;
mod process;
mod tail;
mod unread;

use capture::Capture;
use dsh_sdk::host::process_types::{Command, Enforcement, ExitStatus};
use dsh_sdk::jobs::{self, work};
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::{Denial, sandbox};
use dsh_sdk::shell::{Captured, SandboxReport, ShellRequest, ShellResult, background, shell};
use dsh_sdk::spill::spill;
use dsh_sdk::subprocess::subprocess;
use process::Process;
use std::time::Duration;

/// This is the longest argument that Linux passes to a program.
const MAX_COMMAND_BYTES: usize = 128 * 1024 - 1;

struct BashSandbox;
export!(BashSandbox: shell, background, work);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// The time limit of a command that names none.
    timeout_ms: u64,
    /// The longest time limit that a command can get.
    max_timeout_ms: u64,
    /// How much of the end of each stream a result keeps.
    max_output_bytes: usize,
    /// The longest stream that is saved whole to a file.
    max_spill_bytes: u64,
    /// How long a command has between SIGTERM and SIGKILL.
    grace_ms: u64,
    /// Ignored: each request names its folder.
    cwd: Option<String>,
}
impl State for Config {}

impl Default for Config {
    fn default() -> Self {
        Self {
            timeout_ms: 120_000,
            max_timeout_ms: 600_000,
            // Both streams and their notices fit in the 50,000 bytes past which a result is spilled again.
            max_output_bytes: 24_000,
            max_spill_bytes: 64 << 20,
            grace_ms: 3000,
            cwd: None,
        }
    }
}

impl Plugin for BashSandbox {
    type Config = Config;

    async fn apply(_: Context, config: Config) -> Result<()> {
        if config.timeout_ms == 0 || config.max_timeout_ms == 0 || config.max_output_bytes == 0 {
            return Err(Error::config("timeoutMs, maxTimeoutMs and maxOutputBytes must be at least 1"));
        }
        config.install();
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(spill::NAME);
    }
}

impl shell::Guest for BashSandbox {
    async fn run(cx: &Context, request: ShellRequest) -> Result<ShellResult> {
        let config = Config::get();
        let timeout_ms = request.timeout_ms.unwrap_or(config.timeout_ms).min(config.max_timeout_ms);
        let shell = Shell::start(cx, &request).await?;

        let [stdout, stderr] = captures(&request);
        let mut process = Process::new(cx, &shell.child, stdout, stderr);
        let limit = Duration::from_millis(timeout_ms);
        let (exit, expired) = cx.with_timeout(limit, async |cx| process.communicate(cx, request.stdin).await).await;
        let (status, timed_out) = match exit {
            Ok(status) => (status, false),
            Err(_) if expired || cx.is_cancelled() => {
                let status = process.terminate(config.grace_ms).await;
                cx.check()?;
                (status?, true)
            }
            Err(error) => return Err(error),
        };
        let (stdout, stderr) = process.finish().await;

        let denied = shell.denial(cx, &status, &stdout, &stderr).map(|denial| denial.name().into());
        let sandbox = Some(SandboxReport { mode: cx.sandbox_mode(), enforcement: shell.enforcement, denied });
        Ok(ShellResult { status, timed_out, timeout_ms, stdout, stderr, sandbox, extra: None })
    }
}

impl background::Guest for BashSandbox {
    async fn prepare(cx: &Context, request: ShellRequest) -> Result<Callback> {
        jobs::offer(cx, job::Job::new(request))
    }
}

struct Shell {
    child: Callback,
    enforcement: Enforcement,
}

impl Shell {
    async fn start(cx: &Context, request: &ShellRequest) -> Result<Self> {
        let wrapped = sandbox::wrap(cx, command(request)?).await?;
        let child = subprocess::spawn(&wrapped.context, wrapped.command).await?;
        Ok(Self { child, enforcement: wrapped.enforcement })
    }

    fn denial(&self, cx: &Context, status: &ExitStatus, stdout: &Captured, stderr: &Captured) -> Option<Denial> {
        if self.enforcement == Enforcement::Unconfined || *status == ExitStatus::Code(0) {
            return None;
        }
        let network = cx.confinement().is_some_and(|confinement| confinement.network);
        denial::infer(status, &stdout.text, &stderr.text, network)
    }
}

fn captures(request: &ShellRequest) -> [Capture; 2] {
    ["stdout", "stderr"].map(|label| Capture::new(label, request.agent.clone(), Config::get()))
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
