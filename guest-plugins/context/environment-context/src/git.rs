//! Asks git for the branch and the changed files.

use dsh_context_files::path;
use dsh_sdk::fs::fs;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::policy;
use dsh_sdk::shell::{ShellRequest, shell};
use dsh_sdk::subprocess::ExitStatus;
use dsh_sdk::{Confinement, SandboxMode, text};

const COMMAND: &str = "set -o pipefail; git --no-optional-locks -c core.fsmonitor=false -c color.status=false \
    status --short --branch --ignore-submodules=dirty 2>/dev/null \
    | awk 'NR <= 21; END { if (NR > 21) print \"and \" (NR - 21) \" more\" }'";
/// The first request waits for this.
const TIMEOUT_MS: u64 = 2000;
const MAX_BYTES: usize = 2000;

/// Returns `None` if the state can't be had.
pub async fn describe(cx: &Context, agent: &str, cwd: &str) -> Option<String> {
    let cx = policy::confine(cx, Some(agent.into())).await.ok()?;
    // A repository's config can make git run programs, so it gets no more than reading, whatever the agent may do.
    let cx = &cx.narrow(&Confinement { mode: SandboxMode::ReadOnly, network: false, ..cx.confinement()? }).ok()?;
    if !is_in_repository(cx, cwd).await {
        return Some("No git repository.".into());
    }
    let request = ShellRequest {
        dialect: "bash".into(),
        command: COMMAND.into(),
        cwd: cwd.into(),
        timeout_ms: Some(TIMEOUT_MS),
        env: Vec::new(),
        stdin: None,
        agent: None,
        extra: None,
    };
    let result = shell::run(cx, request).await.ok().filter(|result| matches!(result.status, ExitStatus::Code(0)))?;
    let status = text::head(result.stdout.text.trim_end(), MAX_BYTES).strip_prefix("## ")?;
    let (branch, changes) = match status.split_once('\n') {
        Some((branch, files)) => (branch, format!("these changes: {:?}", Vec::from_iter(files.lines()))),
        None => (status, "no changes.".into()),
    };
    Some(format!("Git branch at the start: {branch}, with {changes}"))
}

/// Looking costs far less than starting a command.
async fn is_in_repository(cx: &Context, cwd: &str) -> bool {
    for folder in path::ancestors(cwd) {
        if let Ok(Some(_)) = fs::stat(cx, format!("{}/.git", folder.trim_end_matches('/')), false).await {
            return true;
        }
    }
    false
}
