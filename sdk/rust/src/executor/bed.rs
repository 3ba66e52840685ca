//! Where a task sleeps: a waitable set, and an alarm by which other tasks wake it.

use super::abi::{self, Event};
use std::cell::{Cell, RefCell};
use wit_bindgen::{StreamOps, UnitStreamOps};

/// Few enough to leave a plugin nearly all of its handles after a burst of calls.
const MAX_SPARE_SETS: usize = 8;

thread_local!(static SPARE_SETS: RefCell<Vec<u32>> = const { RefCell::new(Vec::new()) });

#[derive(Default)]
pub struct Bed {
    set: Cell<Option<u32>>,
    is_asleep: Cell<bool>,
    /// The reading and the writing end of a stream whose one item has yet to be heard of.
    alarm: Cell<Option<(u32, u32)>>,
}

impl Bed {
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

    /// Gives the set to wait on.
    pub fn lie_down(&self) -> u32 {
        self.is_asleep.set(true);
        self.set()
    }

    pub fn rise(&self) {
        self.is_asleep.set(false);
    }

    pub fn ring(&self) {
        if !self.is_asleep.get() || self.is_ringing() {
            return;
        }
        let ends = StreamOps::new(&mut UnitStreamOps);
        let (reader, writer) = (ends as u32, (ends >> 32) as u32);
        // SAFETY: the stream is new, and its items have no size. The write ends the read, which makes an event.
        unsafe {
            UnitStreamOps.start_read(reader, std::ptr::null_mut(), 1);
            self.watch(reader);
            UnitStreamOps.start_write(writer, std::ptr::null(), 1);
        }
        self.alarm.set(Some((reader, writer)));
    }

    pub fn is_ringing(&self) -> bool {
        self.alarm.get().is_some()
    }

    /// Call it on the alarm's event.
    pub fn silence(&self) {
        let (reader, writer) = self.alarm.take().expect("an event that no call awaits is the alarm's");
        Self::unwatch(reader);
        // SAFETY: both ends are done, and nothing else knows of them.
        unsafe {
            UnitStreamOps.drop_readable(reader);
            UnitStreamOps.drop_writable(writer);
        }
    }

    /// Call it once nothing is watched.
    pub fn vacate(&self) {
        let Some(set) = self.set.take() else { return };
        SPARE_SETS
            .with_borrow_mut(|spare| if spare.len() < MAX_SPARE_SETS { spare.push(set) } else { abi::drop_set(set) });
    }
}
