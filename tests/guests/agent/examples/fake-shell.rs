//! Another `shell` provider, which only says what it was asked to run.

use dsh_sdk::host::process_types::ExitStatus;
use dsh_sdk::prelude::*;
use dsh_sdk::shell::{Captured, ShellRequest, ShellResult, shell};

struct FakeShell;
export!(FakeShell: shell);

impl Plugin for FakeShell {
    type Config = NoConfig;

    async fn apply(_: Context, _: NoConfig) -> Result<()> {
        Ok(())
    }
}

impl shell::Guest for FakeShell {
    async fn run(cx: &Context, request: ShellRequest) -> Result<ShellResult> {
        let captured = |text| Captured { text, truncated: false, spill_path: None };
        Ok(ShellResult {
            status: ExitStatus::Code(0),
            timed_out: false,
            timeout_ms: 0,
            stdout: captured(format!(
                "{} asked for `{}` under {}",
                cx.caller(),
                request.command,
                cx.sandbox_mode().name()
            )),
            stderr: captured(String::new()),
            sandbox: None,
            extra: None,
        })
    }
}
