//! Whether the answers to some calls still hold, so that their caller need not ask again.
//!
//! Each callee must allow it, so a plugin that knows nothing of caching is called every time.

use crate::registration::Registration;
use crate::{Context, Instance};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

/// Guests add the conditions, and the host keeps them outside their memory limits.
const MAX_CONDITIONS: usize = 4096;

/// The part of a caching context that follows it from call to call.
#[derive(Clone)]
pub(crate) struct Caching {
    freshness: Arc<Freshness>,
    /// Whether the context's holder has allowed caching. It is absent where there is nobody to ask.
    is_allowed: Option<Arc<AtomicBool>>,
}

struct Freshness {
    wiring_version: u64,
    /// Absent once the answers are stale for good.
    conditions: Mutex<Option<Vec<Condition>>>,
}

enum Condition {
    Allowed(Weak<Instance>, Arc<AtomicBool>),
    Alive(Weak<Registration>),
    /// Milliseconds since the Unix epoch.
    Before(u64),
    Passes(Box<dyn Fn() -> bool + Send>),
}

impl Context {
    /// Makes the answer to this call hold only while a check passes. `make_check` runs only if a caller is caching. If it
    /// gives no check, the answer is not kept.
    pub fn depend_on<F: Fn() -> bool + Send + 'static>(&self, make_check: impl FnOnce() -> Option<F>) {
        let Some(caching) = &self.caching else { return };
        match make_check() {
            Some(check) => caching.require(Condition::Passes(Box::new(check))),
            None => caching.make_stale(),
        }
    }
}

impl Caching {
    pub fn new(wiring_version: u64) -> Self {
        Self {
            freshness: Arc::new(Freshness { wiring_version, conditions: Some(Vec::new()).into() }),
            is_allowed: None,
        }
    }

    /// A waterfall's default is a call of the dispatcher by itself, which answers for it as for the rest of its code.
    pub fn enter(&mut self, caller: &Instance, callee: &Arc<Instance>) {
        self.is_allowed = (!std::ptr::eq(caller, &**callee)).then(Arc::default);
        if let Some(is_allowed) = &self.is_allowed {
            self.require(Condition::Allowed(Arc::downgrade(callee), is_allowed.clone()));
        }
    }

    pub fn allow(&self, until: Option<u64>) {
        until.into_iter().for_each(|time| self.require(Condition::Before(time)));
        self.is_allowed.iter().for_each(|is_allowed| is_allowed.store(true, Relaxed));
    }

    pub fn depend_on(&self, registration: &Arc<Registration>) {
        self.require(Condition::Alive(Arc::downgrade(registration)));
    }

    pub fn make_stale(&self) {
        self.freshness.conditions.lock().take();
    }

    pub fn is_fresh(&self, wiring_version: u64, now: u64) -> bool {
        let holds = |condition: &Condition| match condition {
            Condition::Allowed(callee, is_allowed) => {
                is_allowed.load(Relaxed) && callee.upgrade().is_some_and(|callee| callee.is_alive())
            }
            Condition::Alive(handle) => handle.upgrade().is_some_and(|handle| handle.is_alive()),
            Condition::Before(time) => now < *time,
            Condition::Passes(check) => check(),
        };
        wiring_version == self.freshness.wiring_version
            && self.freshness.conditions.lock().as_ref().is_some_and(|conditions| conditions.iter().all(holds))
    }

    fn require(&self, condition: Condition) {
        let mut conditions = self.freshness.conditions.lock();
        conditions.take_if(|conditions| conditions.len() == MAX_CONDITIONS);
        if let Some(conditions) = &mut *conditions {
            conditions.push(condition);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_end_with_their_earliest_time_and_with_the_wiring() {
        let caching = Caching::new(1);
        [Some(20), None, Some(10)].into_iter().for_each(|until| caching.allow(until));
        assert_eq!([(1, 9), (1, 10), (2, 9)].map(|(wiring, now)| caching.is_fresh(wiring, now)), [true, false, false]);
    }

    #[test]
    fn too_many_conditions_make_answers_stale() {
        let caching = Caching::new(0);
        (0..MAX_CONDITIONS).for_each(|_| caching.allow(Some(1)));
        assert!(caching.is_fresh(0, 0));
        caching.allow(Some(1));
        assert!(!caching.is_fresh(0, 0));
    }
}
