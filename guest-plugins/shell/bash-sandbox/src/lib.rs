//! The `shell` seam: each command is a new `bash -c` or `pwsh -Command`, inside the sandbox.

mod capture;
mod denial;
mod job;
mod process;

use dsh_sdk::extra;
use dsh_sdk::host::process_types::ExitStatus;
use dsh_sdk::jobs::{self, launcher, work};
use dsh_sdk::prelude::*;
use dsh_sdk::shell::{Captured, SandboxReport, ShellRequest, ShellResult, background, shell};
use dsh_sdk::spill::spill;
use job::Job;
use process::Process;
use std::time::Duration;

struct BashSandbox;
export!(BashSandbox: shell, background, work);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// How long a command that names no limit is waited for. It then becomes a job, or is ended if it can't.
    timeout_ms: u64,
    /// The longest time limit that a command can get.
    max_timeout_ms: u64,
    /// How much of each stream a result keeps, from its start and its end.
    max_output_bytes: usize,
    /// The longest stream that is saved whole to a file.
    max_spill_bytes: u64,
    /// How long a command has between SIGTERM and SIGKILL.
    grace_ms: u64,
    #[schemars(extend("x-dsh-unused" = "each command names its folder"))]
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
        manifest.optional(spill::NAME).optional(launcher::NAME).optional(dsh_sdk::tools::progress::NAME);
    }
}

impl shell::Guest for BashSandbox {
    async fn run(cx: &Context, request: ShellRequest) -> Result<ShellResult> {
        let config = Config::get();
        let timeout_ms = request.timeout_ms.unwrap_or(config.timeout_ms).min(config.max_timeout_ms);
        let mut process = Process::start(cx, &request).await?;
        let (mode, enforcement) = (cx.sandbox_mode(), process.enforcement.clone());
        let result = |status, timed_out, [stdout, stderr]: [Captured; 2]| {
            let sandbox = Some(SandboxReport { mode, enforcement, denied: None });
            ShellResult { status, timed_out, timeout_ms, stdout, stderr, sandbox, extra: None }
        };

        let communicate = async |cx: &Context| process.communicate(cx, request.stdin.clone()).await;
        let (status, timed_out) = match cx.with_timeout(Duration::from_millis(timeout_ms), communicate).await {
            (Ok(status), _) => (status, false),
            (Err(_), _) if cx.is_cancelled() => return Err(interrupt(process, &request).await),
            (Err(_), true) => {
                let so_far = process.captures.each_ref().map(capture::Capture::so_far);
                process = match Job::adopt(cx, &request, process).await {
                    Ok(id) => {
                        let mut running = result(ExitStatus::Code(0), false, so_far);
                        extra::set(&mut running.extra, "jobId", id);
                        return Ok(running);
                    }
                    Err(refused) => refused.ok_or_else(Error::aborted)?,
                };
                (process.terminate().await?, true)
            }
            (Err(error), false) => return Err(error),
        };
        let (output, denials) = process.finish(&request, &status).await;
        let mut finished = result(status, timed_out, output);
        denials.iter().for_each(|denial| denial.record(&mut finished));
        Ok(finished)
    }
}

/// Ends a cancelled command. The error has its output, so that the model does not take it for one that never ran.
async fn interrupt(mut process: Process, request: &ShellRequest) -> Error {
    _ = process.terminate().await;
    let ([stdout, stderr], _) = process.finish(request, &ExitStatus::Code(0)).await;
    let output = dsh_sdk::shell::render(&stdout, &stderr);
    Error::new("ABORTED", format!("{}\n{output}", dsh_sdk::shell::INTERRUPTED))
}

impl background::Guest for BashSandbox {
    async fn prepare(cx: &Context, request: ShellRequest) -> Result<Callback> {
        jobs::offer(cx, Job::new(request))
    }
}
