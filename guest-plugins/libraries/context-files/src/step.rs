use dsh_sdk::agent::StepProposal;

const READ_ONLY_TOOLS: [&str; 4] = ["read", "read_image", "glob", "grep"];

/// Whether the previous step certainly changed no file, so that what was read from disk before it is still valid.
pub fn follows_read_only_step(StepProposal { previous_calls: calls, messages, .. }: &StepProposal) -> bool {
    let is_read_only = !calls.is_empty() && calls.iter().all(|call| READ_ONLY_TOOLS.contains(&call.name.as_str()));
    // A message may be the notice of a job that has written something.
    is_read_only && messages.is_empty()
}
