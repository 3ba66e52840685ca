//! A lock that is granted in the order it was asked for, which the usual async mutex does not promise.

use dsh_sdk::task::Signal;
use std::cell::RefCell;
use std::collections::VecDeque;

#[derive(Default)]
pub struct FifoLock {
    tickets: RefCell<VecDeque<u64>>,
    moved: Signal,
}

/// A place in the queue, given up when dropped.
pub struct Guard<'a> {
    lock: &'a FifoLock,
    ticket: u64,
}

impl FifoLock {
    pub async fn acquire(&self) -> Guard<'_> {
        let ticket = self.tickets.borrow().back().map_or(0, |last| last + 1);
        self.tickets.borrow_mut().push_back(ticket);
        let guard = Guard { lock: self, ticket };
        self.moved.until(|| self.tickets.borrow().front() == Some(&ticket)).await;
        guard
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.lock.tickets.borrow_mut().retain(|ticket| *ticket != self.ticket);
        self.lock.moved.notify();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;

    #[test]
    fn the_lock_is_granted_in_order_and_skips_dropped_waiters() {
        let lock = FifoLock::default();
        let first = lock.acquire().now_or_never().unwrap();
        let [mut second, mut leaving, mut last] = [(); 3].map(|()| Box::pin(lock.acquire()));
        assert!([&mut second, &mut leaving, &mut last].into_iter().all(|waiting| waiting.now_or_never().is_none()));

        drop((leaving, first));
        assert!((&mut last).now_or_never().is_none());
        assert!(second.now_or_never().is_some());
        assert!(last.now_or_never().is_some());
    }
}
