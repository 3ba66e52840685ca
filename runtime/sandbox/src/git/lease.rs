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
    Confined(Command),
    /// The scopes that had commands, each with its count of checks at the start.
    Unconfined(Vec<(u64, Arc<Watch>)>),
}

struct Command {
    watch: Arc<Watch>,
    number: u64,
    stage: Stage,
}

enum Stage {
    Starting,
    Running,
    /// With the count of commands that had begun by then.
    Exited(u64),
}

impl Command {
    /// Returns how many commands had begun when this was first called.
    fn note_exit(&mut self) -> u64 {
        match self.stage {
            Stage::Exited(begun) => return begun,
            Stage::Starting => self.watch.started(None),
            Stage::Running => {}
        }
        let begun = self.watch.exited(self.number);
        self.stage = Stage::Exited(begun);
        begun
    }
}

impl Lease {
    pub(super) fn confined(guard: Arc<Guard>, watch: Arc<Watch>, number: u64, took_back: bool) -> Self {
        let held = Some((guard, Kind::Confined(Command { watch, number, stage: Stage::Starting })));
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
        if let Some((_, Kind::Confined(command))) = &mut self.held {
            command.watch.started(Some(supervisor));
            command.stage = Stage::Running;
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
        self.held.take().into_iter().for_each(end);
    }

    fn note_exit(&mut self) {
        if let Some((_, Kind::Confined(command))) = &mut self.held {
            command.note_exit();
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.note_exit();
        match (self.held.take(), tokio::runtime::Handle::try_current()) {
            (Some((_, Kind::Confined(command))), _) if self.may_have_processes => command.watch.lose_track(),
            (Some(held), Ok(runtime)) => {
                let ending = held.0.endings.clone().try_read_owned();
                runtime.spawn_blocking(move || {
                    end(held);
                    drop(ending);
                });
            }
            // Without a runtime the run is over, and closing the sandbox makes the check.
            _ => {}
        }
    }
}

fn end((guard, kind): (Arc<Guard>, Kind)) {
    match kind {
        Kind::Confined(mut command) => {
            let begun = command.note_exit();
            guard.end(command.watch, begun);
        }
        Kind::Unconfined(watches) => guard.end_unconfined(watches),
    }
}
