use dsh_sdk::agent::StepProposal;

const LOOKING_TOOLS: [&str; 4] = ["read", "read_image", "glob", "grep"];

/// Whether the step before this one surely changed no file, so that what was found on disk then still stands.
pub fn follows_a_look(StepProposal { previous_calls: calls, messages, .. }: &StepProposal) -> bool {
    let is_all_looks = !calls.is_empty() && calls.iter().all(|call| LOOKING_TOOLS.contains(&call.name.as_str()));
    // A message may be the notice of a job that has written something.
    is_all_looks && messages.is_empty()
}
