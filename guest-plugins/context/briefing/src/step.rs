use dsh_sdk::agent::StepProposal;
use serde_json::Value;

const LOOKING_TOOLS: [&str; 4] = ["read", "read_image", "glob", "grep"];

/// Whether the step before this one surely changed no file, so that what was found on disk then still stands.
pub fn follows_a_look(step: &StepProposal) -> bool {
    let extra: Value = step.extra.as_deref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let is_look = |name: &Value| name.as_str().is_some_and(|name| LOOKING_TOOLS.contains(&name));
    let is_all_looks =
        extra["previousCalls"].as_array().is_some_and(|names| !names.is_empty() && names.iter().all(is_look));
    // A message may be the notice of a job that has written something.
    is_all_looks && step.messages.is_empty()
}
