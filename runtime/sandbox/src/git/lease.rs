//! The time during which one command can write.

use std::mem;
use std::sync::Arc;

use super::Guard;
use super::watch::Watch;

/// Dropping a lease ends it without waiting for the check, unless the command may have processes. Nothing would tell
/// when those end, so its scope then counts as having commands until it is closed.
#[derive(Default)]
pub(crate) struct Lease {
    held: Option<(Arc<Guard>, Kind)>,
    may_have_processes: bool,
    /// Whether the check that began the lease changed any file.
    pub took_back: bool,
}

enum Kind {
    Confined {
        watch: Arc<Watch>,
        stage: Stage,
    },
    /// The scopes that had commands, each with its count of checks at the start.
    Unconfined(Vec<(u64, Arc<Watch>)>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Starting,
    Running,
    /// With the count of commands that had begun by then.
    Exited(u64),
}

impl Lease {
    pub(super) fn confined(guard: Arc<Guard>, watch: Arc<Watch>, took_back: bool) -> Self {
        let held = Some((guard, Kind::Confined { watch, stage: Stage::Starting }));
        Self { held, may_have_processes: false, took_back }
    }

    pub(super) fn unconfined(guard: Arc<Guard>, watches: Vec<(u64, Arc<Watch>)>) -> Self {
        let held = (!watches.is_empty()).then_some((guard, Kind::Unconfined(watches)));
        Self { held, may_have_processes: false, took_back: false }
    }

    pub fn set_may_have_processes(&mut self, may_have_processes: bool) {
        self.may_have_processes = may_have_processes;
    }

    /// The program runs, as a descendant of `supervisor`.
    pub fn started(&mut self, supervisor: i32) {
        if let Some((_, Kind::Confined { watch, stage })) = &mut self.held {
            watch.started(Some(supervisor));
            *stage = Stage::Running;
        }
    }

    /// The program has exited. An unconfined one's changes are accepted by the time that this returns, so that the next
    /// check leaves them alone.
    pub async fn exited(&mut self) {
        self.note_exit();
        if matches!(self.held, Some((_, Kind::Unconfined(_)))) {
            let lease = mem::take(self);
            let _ = tokio::task::spawn_blocking(move || lease.end()).await;
        }
    }

    /// Ends the lease, and blocks for the check.
    pub fn end(mut self) {
        self.note_exit();
        self.held.take().into_iter().for_each(end);
    }

    fn note_exit(&mut self) {
        let Some((_, Kind::Confined { watch, stage })) = &mut self.held else { return };
        if *stage == Stage::Starting {
            watch.started(None);
        }
        if !matches!(stage, Stage::Exited(_)) {
            *stage = Stage::Exited(watch.exited());
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.note_exit();
        match (self.held.take(), tokio::runtime::Handle::try_current()) {
            (Some((_, Kind::Confined { watch, .. })), _) if self.may_have_processes => watch.lose_track(),
            (Some(held), Ok(runtime)) => _ = runtime.spawn_blocking(move || end(held)),
            // Without a runtime the run is over, and closing the sandbox makes the check.
            _ => {}
        }
    }
}

fn end((guard, kind): (Arc<Guard>, Kind)) {
    match kind {
        Kind::Confined { watch, stage: Stage::Exited(begun) } => guard.end(watch, begun),
        Kind::Confined { .. } => unreachable!("a lease notes the exit before it ends"),
        Kind::Unconfined(watches) => guard.end_unconfined(watches),
    }
}
