use dsh_sdk::agent::StepProposal;

/// Whether the previous step certainly changed no file, so that what was read from disk before it is still valid.
pub fn follows_read_only_step(proposal: &StepProposal) -> bool {
    // A message may be the notice of a job that has written something.
    proposal.only_read_files() && proposal.messages.is_empty()
}
