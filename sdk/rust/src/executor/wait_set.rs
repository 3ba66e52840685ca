//! The waitable set that a task sleeps on, and the wake-up stream by which other tasks wake it.

use super::abi::{self, Event};
use std::cell::{Cell, RefCell};
use wit_bindgen::{StreamOps, UnitStreamOps};

/// How many unused sets are kept for reuse. The limit is low so that a burst of calls does not tie up a plugin's
/// handles.
const MAX_SPARE_SETS: usize = 8;

thread_local!(static SPARE_SETS: RefCell<Vec<u32>> = const { RefCell::new(Vec::new()) });

#[derive(Default)]
pub struct WaitSet {
    set: Cell<Option<u32>>,
    is_asleep: Cell<bool>,
    /// The read and write ends of the wake-up stream, while its one event has not been delivered.
    wakeup: Cell<Option<(u32, u32)>>,
}

impl WaitSet {
    fn set(&self) -> u32 {
        let set = self.set.get().or_else(|| SPARE_SETS.with_borrow_mut(Vec::pop)).unwrap_or_else(abi::new_set);
        self.set.set(Some(set));
        set
    }

    pub fn watch(&self, handle: u32) {
        abi::join(handle, self.set());
    }

    pub fn unwatch(handle: u32) {
        abi::join(handle, 0);
    }

    pub fn poll(&self) -> Option<Event> {
        abi::poll(self.set.get()?)
    }

    /// Marks the task as asleep, and returns the set to wait on.
    pub fn sleep(&self) -> u32 {
        self.is_asleep.set(true);
        self.set()
    }

    pub fn mark_awake(&self) {
        self.is_asleep.set(false);
    }

    pub fn wake(&self) {
        if !self.is_asleep.get() || self.has_pending_wakeup() {
            return;
        }
        let ends = StreamOps::new(&mut UnitStreamOps);
        let (reader, writer) = (ends as u32, (ends >> 32) as u32);
        // SAFETY: the stream is new, and its items have no size. The write completes the read, which raises an event.
        unsafe {
            UnitStreamOps.start_read(reader, std::ptr::null_mut(), 1);
            self.watch(reader);
            UnitStreamOps.start_write(writer, std::ptr::null(), 1);
        }
        self.wakeup.set(Some((reader, writer)));
    }

    pub fn has_pending_wakeup(&self) -> bool {
        self.wakeup.get().is_some()
    }

    /// Closes the wake-up stream. Call this when its event arrives.
    pub fn clear_wakeup(&self) {
        let (reader, writer) = self.wakeup.take().expect("an event that no call awaits is the wake-up stream's");
        Self::unwatch(reader);
        // SAFETY: both ends have finished, and nothing else holds them.
        unsafe {
            UnitStreamOps.drop_readable(reader);
            UnitStreamOps.drop_writable(writer);
        }
    }

    /// Keeps the set for reuse, or drops it. Call this once no handle is watched.
    pub fn release(&self) {
        let Some(set) = self.set.take() else { return };
        SPARE_SETS
            .with_borrow_mut(|spare| if spare.len() < MAX_SPARE_SETS { spare.push(set) } else { abi::drop_set(set) });
    }
}
