//! Ends what keeps more rights than a session has left. A process keeps the confinement that it started under, so it
//! would go on writing after the user chose read-only or plan mode.

use crate::SandboxPolicy;
use dsh_sdk::SandboxMode;
use dsh_sdk::background::{StopRequest, Target, stopping};
use dsh_sdk::prelude::*;
use dsh_sdk::session::LoggedEvent;
use std::cell::Cell;

/// The modes under which an agent's calls have run.
pub struct ModesUsed {
    /// The agent's own mode when it was last looked up.
    latest: Cell<SandboxMode>,
    /// The widest mode that a process may still have, approved calls included.
    widest: Cell<SandboxMode>,
}

impl Default for ModesUsed {
    fn default() -> Self {
        Self { latest: SandboxMode::ReadOnly.into(), widest: SandboxMode::ReadOnly.into() }
    }
}

impl ModesUsed {
    pub fn record(&self, mode: SandboxMode) {
        self.latest.set(mode);
        self.record_approved(mode);
    }

    pub fn record_approved(&self, mode: SandboxMode) {
        self.widest.update(|widest| widest.max(mode));
    }

    /// Whether processes must end now that the agent has `mode`. A call that the user approved outlasts a widening.
    fn change_to(&self, mode: SandboxMode, is_planning: bool) -> bool {
        let is_narrower = mode < self.latest.replace(mode) || is_planning;
        is_narrower && mode < self.widest.replace(mode.min(self.widest.get()))
    }
}

pub async fn on_mode_event(cx: &Context, LoggedEvent { session, .. }: LoggedEvent) -> Result<()> {
    let this = SandboxPolicy::get();
    // Subagents share the temp folder of their top-level agent, and with it its processes.
    let Some(folders) = this.folders.get(&session).filter(|folders| !folders.is_subagent) else { return Ok(()) };
    let effective = this.effective_mode(cx, &Some(session.clone())).await?;
    if !folders.modes_used.change_to(effective.mode, effective.is_planning) {
        return Ok(());
    }
    let request = || StopRequest { agent: session, target: Target::Beyond(effective.mode), extra: None };
    let stopped = stopping::dispatch(cx, None, request).await;
    if let Some(temp) = folders.temp() {
        temp.end_commands(effective.mode > SandboxMode::ReadOnly).await;
    }
    stopped
}

#[cfg(test)]
mod tests {
    use super::*;
    use SandboxMode::{DangerFullAccess as Full, ReadOnly, WorkspaceWrite as Write};

    #[test]
    fn processes_end_only_if_the_user_took_rights_that_one_may_have() {
        for (used, approved, now, is_planning, expected) in [
            (Write, Write, ReadOnly, false, true),
            (Full, Full, Write, false, true),
            (Write, Write, Full, false, false),
            (ReadOnly, Full, Write, false, false),
            (ReadOnly, Write, ReadOnly, true, true),
            (ReadOnly, ReadOnly, ReadOnly, true, false),
        ] {
            let modes = ModesUsed::default();
            modes.record(used);
            modes.record_approved(approved);
            assert_eq!(modes.change_to(now, is_planning), expected, "{used:?} {approved:?} {now:?}");
            assert!(!modes.change_to(now, is_planning));
        }
    }
}
