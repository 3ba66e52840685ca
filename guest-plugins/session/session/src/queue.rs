//! A lock that is granted in the order it was asked for, which the usual async mutex does not promise.

use dsh_sdk::task::Signal;
use std::cell::RefCell;
use std::collections::VecDeque;

#[derive(Default)]
pub struct Queue {
    tickets: RefCell<VecDeque<u64>>,
    moved: Signal,
}

/// A place in the queue, given up when dropped.
pub struct Turn<'a> {
    queue: &'a Queue,
    ticket: u64,
}

impl Queue {
    pub async fn enter(&self) -> Turn<'_> {
        let ticket = self.tickets.borrow().back().map_or(0, |last| last + 1);
        self.tickets.borrow_mut().push_back(ticket);
        let turn = Turn { queue: self, ticket };
        self.moved.until(|| self.tickets.borrow().front() == Some(&ticket)).await;
        turn
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.queue.tickets.borrow_mut().retain(|ticket| *ticket != self.ticket);
        self.queue.moved.notify();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;

    #[test]
    fn turns_come_in_order_and_skip_those_who_left() {
        let queue = Queue::default();
        let first = queue.enter().now_or_never().unwrap();
        let [mut second, mut leaving, mut last] = [(); 3].map(|()| Box::pin(queue.enter()));
        assert!([&mut second, &mut leaving, &mut last].into_iter().all(|waiting| waiting.now_or_never().is_none()));

        drop((leaving, first));
        assert!((&mut last).now_or_never().is_none());
        assert!(second.now_or_never().is_some());
        assert!(last.now_or_never().is_some());
    }
}
