//! The signals that end a run.

use dsh_host::StopSignal;
use libc::{SIGALRM, SIGHUP, SIGINT, SIGTERM, c_int};
use std::future::poll_fn;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// How long the app gets to stop after a signal. The rows then get as long again to unload.
pub const GRACE_PERIOD: Duration = Duration::from_secs(5);

static FIRST_SIGNAL: AtomicI32 = AtomicI32::new(0);

/// Catches SIGINT, SIGTERM and SIGHUP, which then no longer kill the process at once.
pub struct Signals(Vec<(c_int, Signal)>);

impl Signals {
    pub fn catch() -> std::io::Result<Self> {
        let mut caught = Vec::new();
        // Under `nohup` a hang-up stays ignored.
        for number in [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|number| *number != SIGHUP || !is_ignored(SIGHUP)) {
            caught.push((number, signal(SignalKind::from_raw(number))?));
            // SAFETY: the action uses only an atomic and a call that is safe in a signal handler.
            unsafe { signal_hook_registry::register(number, move || set_deadline(number)) }?;
        }
        let give_up = || {
            dsh_host::terminal::restore();
            // SAFETY: `_exit` takes no pointer.
            unsafe { libc::_exit(128 + FIRST_SIGNAL.load(Relaxed)) }
        };
        // SAFETY: this action, too, uses only an atomic and calls that are safe in a signal handler.
        unsafe { signal_hook_registry::register(SIGALRM, give_up) }?;
        Ok(Self(caught))
    }

    /// The next signal, and the exit code that reports it.
    pub async fn next(&mut self) -> (StopSignal, u8) {
        let arrived = |task: &mut Context| {
            let first =
                self.0.iter_mut().find_map(|(number, signal)| signal.poll_recv(task).is_ready().then_some(*number));
            first.map_or(Poll::Pending, Poll::Ready)
        };
        let number = poll_fn(arrived).await;
        (if number == SIGINT { StopSignal::Interrupt } else { StopSignal::Terminate }, 128 + number as u8)
    }
}

/// The runtime may be stuck, as in a write to a pipe that nobody reads, so an alarm ends the process if it has
/// not exited in time.
fn set_deadline(number: c_int) {
    let is_first = FIRST_SIGNAL.compare_exchange(0, number, Relaxed, Relaxed).is_ok();
    // SAFETY: `alarm` takes no pointer.
    unsafe { libc::alarm(if is_first { 2 * GRACE_PERIOD.as_secs() as u32 + 1 } else { 1 }) };
}

fn is_ignored(number: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills in the present one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
