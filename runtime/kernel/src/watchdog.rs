//! Keeps time on a dedicated thread, because a guest that spins blocks the runtime's thread.

use crate::kernel::Shared;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::thread::Thread;
use std::time::Duration;

/// How often a running guest yields to the others.
pub(crate) const EPOCH: Duration = Duration::from_millis(10);
const EPOCHS_PER_TICK: u32 = 5;

/// The thread sleeps while no guest runs and no call can become overdue, so that an idle process uses no CPU.
#[derive(Default)]
pub(crate) struct Watchdog {
    thread: OnceLock<Thread>,
    /// Whether a guest has run since the last tick.
    saw_activity: AtomicBool,
}

impl Watchdog {
    /// Time is counted in ticks, not read from a clock, so a process that was suspended does not find every call
    /// overdue.
    pub fn start(shared: &Arc<Shared>) -> std::io::Result<()> {
        let kernel = Arc::downgrade(shared);
        let watch = move || {
            for epoch in (0..EPOCHS_PER_TICK).cycle() {
                std::thread::sleep(EPOCH);
                let Some(kernel) = kernel.upgrade() else { return };
                let saw_activity = epoch == 0 && kernel.watchdog.saw_activity.swap(false, SeqCst);
                kernel.engine.increment_epoch();
                if epoch == 0 && !advance_clocks(&kernel) && !saw_activity {
                    drop(kernel);
                    std::thread::park();
                }
            }
        };
        let thread = std::thread::Builder::new().name("watchdog".into()).spawn(watch)?;
        _ = shared.watchdog.thread.set(thread.thread().clone());
        Ok(())
    }

    /// Call this before a guest runs.
    pub fn wake(&self) {
        if !self.saw_activity.swap(true, SeqCst) {
            self.thread.get().into_iter().for_each(Thread::unpark);
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.wake();
    }
}

/// Returns whether any call's time is running out.
fn advance_clocks(kernel: &Shared) -> bool {
    let instances: Vec<_> = kernel.wiring.lock().instances().cloned().collect();
    instances.iter().filter(|instance| instance.advance_clocks(EPOCH * EPOCHS_PER_TICK)).count() > 0
}
