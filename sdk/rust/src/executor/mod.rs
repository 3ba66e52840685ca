//! Runs the futures of each call into the plugin.
//!
//! wit-bindgen's own executor yields to the host after every await, and arms a stream in case another call wakes it.
//! This one goes straight to sleep, and uses the stream only when that happens. The generated bindings reach it
//! through `crate::wit::rt`, and their imports through the C interface that wit-bindgen defines for executors.

mod abi;
mod bed;

use abi::{Completion, Event};
use bed::Bed;
use futures::future::LocalBoxFuture;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

/// How often futures may wake each other before events, and then other calls, get their turn.
const ROUNDS: usize = 16;

thread_local!(static CURRENT: RefCell<Option<Rc<Task>>> = const { RefCell::new(None) });

/// One call into the plugin, with what it spawned. It ends when all of that has.
#[derive(Default)]
struct Task {
    unfinished: Cell<usize>,
    woken: RefCell<VecDeque<Arc<Job>>>,
    /// The calls out that it waits for, by handle.
    awaited: RefCell<Vec<(u32, Completion)>>,
    bed: Bed,
}

struct Job {
    task: Rc<Task>,
    is_woken: Cell<bool>,
    /// With its own waker, which keeps it alive until it is done.
    work: RefCell<Option<(LocalBoxFuture<'static, ()>, Waker)>>,
}

// SAFETY: jobs exist only in a guest, which has one thread.
unsafe impl Send for Job {}
// SAFETY: likewise.
unsafe impl Sync for Job {}

impl Wake for Job {
    fn wake(self: Arc<Self>) {
        if !self.is_woken.replace(true) {
            self.task.woken.borrow_mut().push_back(self.clone());
            self.task.bed.ring();
        }
    }
}

impl Job {
    fn poll(&self) {
        let mut work = self.work.borrow_mut();
        let Some((future, waker)) = &mut *work else { return };
        self.is_woken.set(false);
        if future.as_mut().poll(&mut Context::from_waker(waker)).is_ready() {
            // It stays woken, so that a waker that outlives it does nothing.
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

    /// Gives the code that tells the host when to call back.
    fn run(self: Rc<Self>, event: Option<Event>) -> u32 {
        let outer = CURRENT.replace(Some(self.clone()));
        self.bed.rise();
        let is_settled = abi::within(&self, || self.work_off(event));
        CURRENT.set(outer);
        let code = match is_settled {
            false => abi::YIELD,
            true if self.unfinished.get() > 0 || !self.awaited.borrow().is_empty() || self.bed.is_ringing() => {
                abi::wait_on(self.bed.lie_down())
            }
            true => {
                self.bed.vacate();
                return abi::EXIT;
            }
        };
        abi::park(self);
        code
    }

    /// False if futures are still awake.
    fn work_off(&self, mut event: Option<Event>) -> bool {
        loop {
            event.into_iter().for_each(|event| self.deliver(event));
            for _ in 0..ROUNDS {
                let round = self.woken.take();
                round.into_iter().for_each(|job| job.poll());
                if self.woken.borrow().is_empty() {
                    return true;
                }
            }
            event = self.bed.poll();
            if event.is_none() {
                return false;
            }
        }
    }

    fn deliver(&self, Event { handle, status }: Event) {
        match self.forget(handle) {
            Some(completion) => completion.complete(status),
            None => self.bed.silence(),
        }
    }

    fn expect(&self, handle: u32, completion: Completion) -> Option<Completion> {
        let mut awaited = self.awaited.borrow_mut();
        if let Some((_, known)) = awaited.iter_mut().find(|(known, _)| *known == handle) {
            return Some(std::mem::replace(known, completion));
        }
        self.bed.watch(handle);
        awaited.push((handle, completion));
        None
    }

    fn forget(&self, handle: u32) -> Option<Completion> {
        let mut awaited = self.awaited.borrow_mut();
        let place = awaited.iter().position(|(known, _)| *known == handle)?;
        let (_, completion) = awaited.swap_remove(place);
        Bed::unwatch(handle);
        // Another task has taken over the last thing that this one stayed for.
        if awaited.is_empty() && self.unfinished.get() == 0 {
            self.bed.ring();
        }
        Some(completion)
    }
}

pub fn spawn(future: LocalBoxFuture<'static, ()>) {
    CURRENT.with_borrow(|task| task.as_ref().expect("only code that the SDK's exports run can spawn").add(future));
}

/// The start of an exported function.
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
/// Only the host may call it, for a task that [`start_task`] began.
pub unsafe fn callback(kind: u32, handle: u32, status: u32) -> u32 {
    // SAFETY: the host calls back only when `run` has asked it to, and so has parked the task.
    unsafe { abi::unpark() }.run(Event::new(kind, handle, status))
}
