//! The calls that a policy, the user or the sandbox did not let through.

use dsh_sdk::prelude::*;
use dsh_sdk::text;
use dsh_sdk::tools::{FinishedCall, Outcome};
use serde_json::Value;

const CODES: [&str; 5] = ["TOOL_DENIED", "TOOL_BLOCKED", "ESCALATION_REFUSED", "FS_SANDBOX_DENIED", "DENIED"];
/// The code for a command that the sandbox blocked. Such a command still gives a result, so the tool pipeline has no
/// code for it.
const COMMAND_DENIED: &str = "SANDBOX_DENIED";
const MAX_REASON_BYTES: usize = 1024;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Denial {
    session_id: Option<String>,
    call_id: String,
    tool: String,
    code: String,
    reason: String,
}

impl Denial {
    pub fn of(FinishedCall { call, outcome }: FinishedCall) -> Option<Self> {
        let (code, reason) = cause(&outcome)?;
        let reason = text::head(reason, MAX_REASON_BYTES).into();
        Some(Self { session_id: call.agent, call_id: call.id, tool: call.name, code: code.into(), reason })
    }
}

fn cause(outcome: &Outcome) -> Option<(&str, &str)> {
    let mut lines = outcome.content.iter().filter_map(|content| content.as_text()).flat_map(str::lines);
    if let Some(error) = &outcome.error {
        let reason = lines.next().unwrap_or_default().trim_start_matches("Error: ");
        return CODES.contains(&error.code.as_str()).then_some((&error.code, reason));
    }
    // The structured value decides, since a command's output or a file could imitate the sandbox's note.
    let note = lines.rev().find_map(|line| line.strip_prefix("[sandbox: "))?;
    let value: Value = serde_json::from_str(outcome.value.as_ref()?).ok()?;
    (value["sandbox"]["denied"] == true).then_some((COMMAND_DENIED, note.trim_end_matches(']')))
}
