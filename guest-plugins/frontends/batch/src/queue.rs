//! The tasks that wait to run. A task that fails because the model's server is down gets no result for that, or an
//! outage would use up the whole batch.

use std::collections::VecDeque;

pub struct Queue<T> {
    waiting: VecDeque<Attempt<T>>,
    /// Tasks that met an outage, and run again once another task has reached the server.
    parked: Vec<T>,
    /// How many tasks in a row may meet an outage before the batch gives up.
    patience: usize,
}

pub struct Attempt<T> {
    pub task: T,
    /// The server has answered another task since this one failed, so a second failure is the task's own.
    pub is_last: bool,
}

impl<T> Queue<T> {
    pub fn new(tasks: impl Iterator<Item = T>, jobs: usize) -> Self {
        let waiting = tasks.map(|task| Attempt { task, is_last: false }).collect();
        Self { waiting, parked: Vec::new(), patience: jobs + 2 }
    }

    pub fn next(&mut self) -> Option<Attempt<T>> {
        self.waiting.pop_front_if(|_| self.parked.len() < self.patience)
    }

    pub fn park(&mut self, task: T) {
        self.parked.push(task);
    }

    /// Call this when a task has had the server's answer.
    pub fn server_is_up(&mut self) {
        self.parked.drain(..).rev().for_each(|task| self.waiting.push_front(Attempt { task, is_last: true }));
    }

    /// Whether a task is still waiting for the server.
    pub fn is_stalled(&self) -> bool {
        !self.parked.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_stops_the_queue_and_an_answer_starts_it_again() {
        let mut queue = Queue::new(0..9, 1);
        while let Some(attempt) = queue.next() {
            queue.park(attempt.task);
        }
        assert!(queue.is_stalled());
        queue.server_is_up();
        let next = [(); 4].map(|()| queue.next().map(|attempt| (attempt.task, attempt.is_last)).unwrap());
        assert_eq!((next, queue.is_stalled()), ([(0, true), (1, true), (2, true), (3, false)], false));
    }
}
