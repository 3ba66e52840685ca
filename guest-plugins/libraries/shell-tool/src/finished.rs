//! A finished command, as a value for programs and as text for the model.

use dsh_sdk::SandboxMode;
use dsh_sdk::host::process_types::{Enforcement, ExitStatus};
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::{Denial, Remedy};
use dsh_sdk::shell::{self, Captured, SandboxReport, ShellResult};
use dsh_sdk::text::add_line;
use dsh_sdk::tools::Output;
use serde_json::{Value, json};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FinishedCommand {
    kind: Kind,
    exit_code: Option<i32>,
    signal: Option<String>,
    timed_out: bool,
    /// Never true: a cancelled call is an error.
    aborted: bool,
    timeout_ms: u64,
    stdout: Stream,
    stderr: Stream,
    #[serde(skip_serializing_if = "Option::is_none")]
    sandbox: Option<Sandbox>,
    #[serde(skip)]
    remedy: Remedy,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Foreground,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Stream {
    text: String,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    spill_path: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Sandbox {
    mode: SandboxMode,
    denied: bool,
    /// `full` or `partial`; absent for an unconfined command.
    #[serde(skip_serializing_if = "Option::is_none")]
    enforcement: Option<&'static str>,
    #[serde(skip)]
    denials: Vec<Denial>,
}

impl FinishedCommand {
    pub fn new(result: ShellResult, remedy: Remedy) -> Self {
        let denials = Denial::of(&result);
        let (exit_code, signal) = match result.status {
            ExitStatus::Code(code) => (Some(code), None),
            ExitStatus::Signal(name) => (None, Some(name)),
        };
        Self {
            kind: Kind::Foreground,
            exit_code,
            signal,
            timed_out: result.timed_out,
            aborted: false,
            timeout_ms: result.timeout_ms,
            stdout: result.stdout.into(),
            stderr: result.stderr.into(),
            sandbox: result.sandbox.map(|report| Sandbox::new(report, denials)),
            remedy,
        }
    }

    /// The provider has warned of refused hosts already.
    pub fn warn_user(&self) {
        let Some(Sandbox { denials, mode, .. }) = &self.sandbox else { return };
        denials.iter().filter(|denial| !matches!(denial, Denial::Hosts(_))).for_each(|denial| denial.warn_user(*mode));
    }
}

impl From<Captured> for Stream {
    fn from(Captured { text, truncated, spill_path }: Captured) -> Self {
        Self { text, truncated, spill_path }
    }
}

impl Sandbox {
    fn new(report: SandboxReport, denials: Vec<Denial>) -> Self {
        let enforcement = match report.enforcement {
            Enforcement::Unconfined => None,
            Enforcement::Full => Some("full"),
            Enforcement::Partial(_) => Some("partial"),
        };
        // A refused connection gets a hint but does not count as a denial, because more often the server is just not up
        // yet.
        let denied = report.denied.is_some() && !matches!(denials[..], [Denial::Loopback(_)]);
        Self { mode: report.mode, denied, enforcement, denials }
    }
}

impl From<&Stream> for Captured {
    fn from(Stream { text, truncated, spill_path }: &Stream) -> Self {
        Self { text: text.clone(), truncated: *truncated, spill_path: spill_path.clone() }
    }
}

impl Output for FinishedCommand {
    fn render(&self) -> String {
        let mut shown = shell::render(&(&self.stdout).into(), &(&self.stderr).into());
        if let Some(Sandbox { denials, mode, .. }) = &self.sandbox {
            denials.iter().for_each(|denial| add_line(&mut shown, &denial.notice(*mode, self.remedy)));
        }
        if self.timed_out {
            add_line(&mut shown, &format!("[timed out after {}ms]", self.timeout_ms));
        }
        match (&self.signal, self.exit_code) {
            (Some(signal), _) => add_line(&mut shown, &format!("[killed by signal: {signal}]")),
            (None, Some(code)) if code != 0 => add_line(&mut shown, &format!("[exit code: {code}]")),
            _ => {}
        }
        shown
    }

    fn meta(&self) -> Option<Value> {
        let status = match (&self.signal, self.exit_code) {
            _ if self.timed_out => format!("timed out after {}ms", self.timeout_ms),
            (Some(signal), _) => format!("killed by {signal}"),
            (None, code) => format!("exit code {}", code.filter(|code| *code != 0)?),
        };
        Some(json!({"status": status, "failed": true}))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsh_sdk::schema;

    fn result(stdout: &str, stderr: &str, status: ExitStatus) -> ShellResult {
        let whole = |text: &str| Captured { text: text.into(), truncated: false, spill_path: None };
        let (stdout, stderr) = (whole(stdout), whole(stderr));
        ShellResult { status, timed_out: false, timeout_ms: 5, stdout, stderr, sandbox: None, extra: None }
    }

    fn with_every_marker() -> FinishedCommand {
        let mut result = result("out", "err", ExitStatus::Signal("SIGTERM".into()));
        let denied = Some("file".into());
        result.sandbox = Some(SandboxReport { mode: SandboxMode::ReadOnly, enforcement: Enforcement::Full, denied });
        (result.timed_out, result.stdout.truncated, result.stderr.truncated) = (true, true, true);
        result.stdout.spill_path = Some("/s/out".into());
        FinishedCommand::new(result, Remedy::AskInWords)
    }

    #[test]
    fn plain_results_stay_plain() {
        for (stdout, stderr, code, expected) in [
            ("a\n", "", 0, "a\n"),
            ("", "", 0, "(no output)"),
            ("", "", 1, "(no output)\n[exit code: 1]"),
            ("", "e\n", 2, "[stderr]\ne\n[exit code: 2]"),
            ("a", "e", 0, "a\n[stderr]\ne"),
        ] {
            let finished = FinishedCommand::new(result(stdout, stderr, ExitStatus::Code(code)), Remedy::Escalate);
            assert_eq!(finished.render(), expected);
        }
    }

    #[test]
    fn markers_come_in_order() {
        let expected = [
            "out",
            "[output truncated; full output: /s/out]",
            "[stderr]",
            "err",
            "[output truncated; the rest was not saved]",
            "[sandbox: file access denied under read-only mode]",
            "[the user can allow it with --permission workspace-write]",
            "[timed out after 5ms]",
            "[killed by signal: SIGTERM]",
        ];
        assert_eq!(with_every_marker().render(), expected.join("\n"));
    }

    #[test]
    fn the_value_has_its_documented_shape_and_fits_its_schema() {
        let mut value = json!(with_every_marker());
        assert_eq!(schema::conform(&schema::of_output::<crate::CommandOutput>(), &mut value), Ok(()));
        let expected = json!({
            "kind": "foreground", "exitCode": null, "signal": "SIGTERM", "timedOut": true, "aborted": false,
            "timeoutMs": 5,
            "stdout": {"text": "out", "truncated": true, "spillPath": "/s/out"},
            "stderr": {"text": "err", "truncated": true},
            "sandbox": {"mode": "read-only", "denied": true, "enforcement": "full"},
        });
        assert_eq!(value, expected);
    }
}
