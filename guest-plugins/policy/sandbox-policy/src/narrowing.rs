//! Ends what keeps more rights than a session has left. A process keeps the confinement that it started under, so it
//! would go on writing after the user chose read-only or plan mode.

use crate::SandboxPolicy;
use crate::effective_mode::EffectiveMode;
use crate::folders::AgentFolders;
use dsh_sdk::background::{StopRequest, Target, stopping};
use dsh_sdk::prelude::*;
use dsh_sdk::session::LoggedEvent;
use dsh_sdk::task::{self, Signal};
use dsh_sdk::{SandboxMode, warn};
use std::cell::Cell;
use std::rc::Rc;

/// The modes under which an agent's calls have run.
pub struct ModesUsed {
    /// The agent's own mode when it was last looked up.
    latest: Cell<SandboxMode>,
    /// The widest mode that a process may still have, approved calls included.
    widest: Cell<SandboxMode>,
    /// How many narrowings are still ending processes.
    ending: Cell<u32>,
    ended: Signal,
}

impl Default for ModesUsed {
    fn default() -> Self {
        let [latest, widest] = [SandboxMode::ReadOnly; 2].map(Cell::new);
        Self { latest, widest, ending: Cell::new(0), ended: Signal::default() }
    }
}

impl ModesUsed {
    pub fn record(&self, mode: SandboxMode) {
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
    let Some(folders) = this.folders.get(&session) else { return Ok(()) };
    enforce(cx, &session, &folders, this.effective_mode(cx, &Some(session.clone())).await?).await
}

/// Returns once no process has more rights than `effective` leaves. A call waits for that, or it could be ended too.
pub async fn enforce(cx: &Context, agent: &str, folders: &Rc<AgentFolders>, effective: EffectiveMode) -> Result<()> {
    let (modes, EffectiveMode { mode, is_planning }) = (&folders.modes_used, effective);
    // Subagents share the temp folder of their top-level agent, and with it its processes.
    if !folders.is_subagent && modes.change_to(mode, is_planning) {
        modes.ending.update(|count| count + 1);
        // The caller may be one of the jobs that must end, so it can't be the one to wait for them.
        task::spawn(end_processes(cx.detach(), agent.into(), folders.clone(), mode));
    }
    if modes.ending.get() == 0 {
        return Ok(());
    }
    cx.until_cancelled(modes.ended.until(|| modes.ending.get() == 0)).await
}

async fn end_processes(cx: Context, agent: String, folders: Rc<AgentFolders>, mode: SandboxMode) {
    let request = || StopRequest { agent, target: Target::Beyond(mode), extra: None };
    if let Err(error) = stopping::dispatch(&cx, None, request).await {
        warn!("stopping the jobs that had more rights than {}: {error}", mode.name());
    }
    if let Some(temp) = folders.temp() {
        temp.end_commands(mode > SandboxMode::ReadOnly).await;
    }
    folders.modes_used.ending.update(|count| count - 1);
    folders.modes_used.ended.notify();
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
            assert!(!modes.change_to(used, false));
            modes.record(approved);
            assert_eq!(modes.change_to(now, is_planning), expected, "{used:?} {approved:?} {now:?}");
            assert!(!modes.change_to(now, is_planning));
        }
    }
}
