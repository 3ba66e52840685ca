//! Keeps time on a dedicated thread, because a guest that spins blocks the runtime's thread.

use crate::kernel::Shared;
use std::sync::Weak;
use std::time::Duration;

/// How often a running guest yields to the others.
pub(crate) const EPOCH: Duration = Duration::from_millis(10);
const EPOCHS_PER_TICK: u32 = 5;

/// Time is counted in ticks, not read from a clock, so a process that was suspended does not find every call overdue.
pub(crate) fn start(kernel: Weak<Shared>) -> std::io::Result<()> {
    let watch = move || {
        for epoch in (0..EPOCHS_PER_TICK).cycle() {
            std::thread::sleep(EPOCH);
            let Some(kernel) = kernel.upgrade() else { return };
            kernel.engine.increment_epoch();
            if epoch == 0 {
                let instances: Vec<_> = kernel.wiring.lock().instances().cloned().collect();
                instances.iter().for_each(|instance| instance.advance_clocks(EPOCH * EPOCHS_PER_TICK));
            }
        }
    };
    std::thread::Builder::new().name("watchdog".into()).spawn(watch).map(drop)
}
