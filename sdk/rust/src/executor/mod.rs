//! Runs the futures of each call into the plugin.
//!
//! wit-bindgen's own executor yields to the host after every await, and arms a stream in case another call wakes it.
//! This executor goes straight to sleep, and opens the stream only when another call does wake it. The generated
//! bindings reach it through `crate::wit::rt`, and their imports through the C interface that wit-bindgen defines for
//! executors.

mod abi;
mod wait_set;

use abi::{Completion, Event};
use futures::future::LocalBoxFuture;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use wait_set::WaitSet;

/// How many rounds futures may keep waking each other before events, and then other calls, get their turn.
const MAX_ROUNDS: usize = 16;

thread_local!(static CURRENT: RefCell<Option<Rc<Task>>> = const { RefCell::new(None) });

/// One call into the plugin, and the futures that it spawned. The task ends when all of them have finished.
#[derive(Default)]
struct Task {
    unfinished: Cell<usize>,
    woken: RefCell<VecDeque<Arc<Job>>>,
    /// The outgoing calls that the task waits for, by handle.
    awaited: RefCell<Vec<(u32, Completion)>>,
    wait_set: WaitSet,
}

struct Job {
    task: Rc<Task>,
    is_woken: Cell<bool>,
    /// The future and its own waker, which keeps the job alive until the future finishes.
    work: RefCell<Option<(LocalBoxFuture<'static, ()>, Waker)>>,
}

// SAFETY: jobs exist only in a guest, which has one thread.
unsafe impl Send for Job {}
// SAFETY: as for `Send`.
unsafe impl Sync for Job {}

impl Wake for Job {
    fn wake(self: Arc<Self>) {
        if !self.is_woken.replace(true) {
            self.task.woken.borrow_mut().push_back(self.clone());
            self.task.wait_set.wake();
        }
    }
}

impl Job {
    fn poll(&self) {
        let mut work = self.work.borrow_mut();
        let Some((future, waker)) = &mut *work else { return };
        self.is_woken.set(false);
        if future.as_mut().poll(&mut Context::from_waker(waker)).is_ready() {
            // A finished job stays marked as woken, so that a waker that outlives it does nothing.
            self.is_woken.set(true);
            *work = None;
            self.task.unfinished.update(|count| count - 1);
        }
    }
}

impl Task {
    fn add(self: &Rc<Self>, future: LocalBoxFuture<'static, ()>) {
        let job = Arc::new(Job { task: self.clone(), is_woken: Cell::new(false), work: RefCell::new(None) });
        job.work.replace(Some((future, job.clone().into())));
        self.unfinished.update(|count| count + 1);
        job.wake();
    }

    /// Runs the task as far as it can go, and returns the code that tells the host when to call back.
    fn run(self: Rc<Self>, event: Option<Event>) -> u32 {
        let outer = CURRENT.replace(Some(self.clone()));
        self.wait_set.mark_awake();
        let is_idle = abi::with_task(&self, || self.run_until_idle(event));
        CURRENT.set(outer);
        let code = match is_idle {
            false => abi::YIELD,
            true if self.unfinished.get() > 0
                || !self.awaited.borrow().is_empty()
                || self.wait_set.has_pending_wakeup() =>
            {
                abi::wait_on(self.wait_set.sleep())
            }
            true => {
                self.wait_set.release();
                return abi::EXIT;
            }
        };
        abi::park(self);
        code
    }

    /// Delivers `event` and polls the woken futures. Returns false if some are still awake and the task must yield.
    fn run_until_idle(&self, mut event: Option<Event>) -> bool {
        loop {
            event.into_iter().for_each(|event| self.deliver(event));
            for _ in 0..MAX_ROUNDS {
                let round = self.woken.take();
                round.into_iter().for_each(|job| job.poll());
                if self.woken.borrow().is_empty() {
                    return true;
                }
            }
            event = self.wait_set.poll();
            if event.is_none() {
                return false;
            }
        }
    }

    fn deliver(&self, Event { handle, status }: Event) {
        match self.unregister(handle) {
            Some(completion) => completion.complete(status),
            None => self.wait_set.clear_wakeup(),
        }
    }

    fn register(&self, handle: u32, completion: Completion) -> Option<Completion> {
        let mut awaited = self.awaited.borrow_mut();
        if let Some((_, previous)) = awaited.iter_mut().find(|(other, _)| *other == handle) {
            return Some(std::mem::replace(previous, completion));
        }
        self.wait_set.watch(handle);
        awaited.push((handle, completion));
        None
    }

    fn unregister(&self, handle: u32) -> Option<Completion> {
        let mut awaited = self.awaited.borrow_mut();
        let index = awaited.iter().position(|(other, _)| *other == handle)?;
        let (_, completion) = awaited.swap_remove(index);
        WaitSet::unwatch(handle);
        // Another task has taken over the last call that this task was waiting for, so wake this one to let it exit.
        if awaited.is_empty() && self.unfinished.get() == 0 {
            self.wait_set.wake();
        }
        Some(completion)
    }
}

pub fn spawn(future: LocalBoxFuture<'static, ()>) {
    CURRENT.with_borrow(|task| task.as_ref().expect("only code that the SDK's exports run can spawn").add(future));
}

/// Starts the task of an exported function.
#[inline]
pub fn start_task(future: impl Future<Output = ()> + 'static) -> i32 {
    start(Box::pin(future)) as i32
}

fn start(future: LocalBoxFuture<'static, ()>) -> u32 {
    let task = Rc::new(Task::default());
    task.add(future);
    task.run(None)
}

/// # Safety
/// Only the host may call this, for a task that [`start_task`] began.
pub unsafe fn callback(kind: u32, handle: u32, status: u32) -> u32 {
    // SAFETY: the host calls back only when `run` has asked it to, and so has parked the task.
    unsafe { abi::unpark() }.run(Event::new(kind, handle, status))
}
