//! Tasks and waits. A guest has one thread, and its tasks end with its instance.

use crate::wit::kernel::wait;
use crate::{Canceller, Context};
use futures::channel::oneshot;
use futures::future::select;
use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::time::Duration;

pub use futures::lock::Mutex;

/// Runs `task` in the background; it goes on after the current call returns.
pub fn spawn(task: impl Future<Output = ()> + 'static) {
    crate::executor::spawn(Box::pin(task));
}

pub async fn sleep(duration: Duration) {
    wait::sleep(duration.as_millis().try_into().unwrap_or(u64::MAX)).await;
}

/// Returns after `limit`. A timer that fires late means that the process was paused, as by Ctrl-Z. What ended during the
/// pause then gets a moment to be noticed.
pub async fn deadline(limit: Duration) {
    const NOTICEABLE: Duration = Duration::from_millis(50);
    let began = crate::monotonic();
    sleep(limit).await;
    if crate::monotonic() - began > limit.saturating_add(NOTICEABLE) {
        sleep(10 * NOTICEABLE).await;
    }
}

/// Runs `tick` once after `delay`, unless `cx` or the returned canceller is cancelled first.
pub fn after(cx: &Context, delay: Duration, tick: impl Future<Output = ()> + 'static) -> Canceller {
    timer(cx, async move |cx| {
        if cx.until_cancelled(sleep(delay)).await.is_ok() {
            tick.await;
        }
    })
}

/// Runs `tick` with `pause` before each run, until `cx` or the returned canceller is cancelled.
pub fn every(cx: &Context, pause: Duration, tick: impl AsyncFn() + 'static) -> Canceller {
    timer(cx, async move |cx| {
        while cx.until_cancelled(sleep(pause)).await.is_ok() {
            tick().await;
        }
    })
}

fn timer(cx: &Context, run: impl AsyncFnOnce(Context) + 'static) -> Canceller {
    let canceller = Canceller::new(cx);
    let cx = canceller.context();
    spawn(async move { run(cx).await });
    canceller
}

/// Returns the result of whichever future finishes first, and drops the other. If `first` is ready at once, `second`
/// never starts.
pub async fn race<T>(first: impl Future<Output = T>, second: impl Future<Output = T>) -> T {
    select(pin!(first), pin!(second)).await.factor_first().0
}

/// Wakes the tasks that wait for some state of this plugin to change.
#[derive(Default)]
pub struct Signal {
    waiters: RefCell<Vec<oneshot::Sender<()>>>,
}

impl Signal {
    pub fn notify(&self) {
        self.waiters.take();
    }

    /// Returns once `ready` holds, asking again after each `notify`.
    pub async fn until(&self, mut ready: impl FnMut() -> bool) {
        while !ready() {
            let (sender, notified) = oneshot::channel();
            self.waiters.borrow_mut().retain(|waiter| !waiter.is_canceled());
            self.waiters.borrow_mut().push(sender);
            _ = notified.await;
        }
    }
}

/// A counter of changes that starts at 1, for callers that wait for the next change.
#[derive(Default)]
pub struct Revision {
    changes: Cell<u64>,
    changed: Signal,
}

impl Revision {
    pub fn current(&self) -> u64 {
        self.changes.get() + 1
    }

    pub fn advance(&self) {
        self.changes.update(|changes| changes + 1);
        self.changed.notify();
    }

    /// Returns once the revision differs from `seen`.
    pub async fn changed_since(&self, seen: u64) {
        self.changed.until(|| self.current() != seen).await;
    }
}
