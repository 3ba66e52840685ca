//! Schedules a step's tool calls: bodies may overlap, but calls start and commit in model order.

use dsh_sdk::Result;
use futures::stream::FuturesUnordered;
use futures::{StreamExt, poll};
use std::collections::VecDeque;
use std::task::Poll;

/// What the pool does with each call.
pub trait Stages {
    type Call;
    type Started: Clone;

    async fn is_parallel(&self, call: &Self::Call) -> Result<bool>;
    /// Runs an exclusive call from start to commit.
    async fn run_alone(&self, call: Self::Call) -> Result<()>;
    async fn start(&self, call: Self::Call) -> Result<Self::Started>;
    async fn run_body(&self, started: Self::Started) -> Result<()>;
    async fn commit(&self, started: Self::Started) -> Result<()>;
    fn is_aborted(&self) -> bool;
}

/// Returns the calls that an abort kept from starting. After an error it starts and commits nothing more, but still
/// waits for the bodies that are running.
pub async fn run<S: Stages>(stages: &S, calls: Vec<S::Call>, limit: usize) -> Result<Vec<S::Call>> {
    let mut pool = Pool { stages, bodies: FuturesUnordered::new(), uncommitted: VecDeque::new(), committed: 0 };
    let body = |place, started| async move { stages.run_body(started).await.map(|()| place) };
    let mut waiting = VecDeque::from(calls);
    let scheduled = async {
        while let Some(call) = waiting.front() {
            // With nothing to overlap, there is no need to ask.
            let may_overlap = waiting.len() > 1 || !pool.uncommitted.is_empty();
            let is_parallel = may_overlap && stages.is_parallel(call).await?;
            pool.drain_to(if is_parallel { limit - 1 } else { 0 }).await?;
            let Some(call) = waiting.pop_front_if(|_| !stages.is_aborted()) else { break };
            if !is_parallel {
                stages.run_alone(call).await?;
                continue;
            }
            let started = stages.start(call).await?;
            pool.bodies.push(body(pool.committed + pool.uncommitted.len(), started.clone()));
            pool.uncommitted.push_back((started, false));
            // A body only begins once it is polled.
            while let Poll::Ready(Some(done)) = poll!(pool.bodies.next()) {
                pool.finished(done?).await?;
            }
        }
        pool.drain_to(0).await
    };
    let scheduled = scheduled.await;
    while pool.bodies.next().await.is_some() {}
    scheduled.map(|()| waiting.into())
}

struct Pool<'a, S: Stages, Body> {
    stages: &'a S,
    /// Each running body returns its call's position among the started calls.
    bodies: FuturesUnordered<Body>,
    /// Each started call that is not yet committed, and whether its body is done.
    uncommitted: VecDeque<(S::Started, bool)>,
    committed: usize,
}

impl<S: Stages, Body: Future<Output = Result<usize>>> Pool<'_, S, Body> {
    async fn drain_to(&mut self, running: usize) -> Result<()> {
        while self.bodies.len() > running
            && let Some(done) = self.bodies.next().await
        {
            self.finished(done?).await?;
        }
        Ok(())
    }

    async fn finished(&mut self, place: usize) -> Result<()> {
        self.uncommitted[place - self.committed].1 = true;
        while let Some((started, _)) = self.uncommitted.pop_front_if(|(_, done)| *done) {
            self.committed += 1;
            self.stages.commit(started).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsh_sdk::Error;
    use futures::executor::block_on;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use std::cell::{Cell, RefCell};

    /// Calls are indexes into `plan`, which says whether each is parallel and for how many polls it runs.
    #[derive(Default)]
    struct Recorder {
        plan: Vec<(bool, u8)>,
        abort_after: Option<usize>,
        failing: Option<usize>,
        started: RefCell<Vec<usize>>,
        committed: RefCell<Vec<usize>>,
        running: Cell<usize>,
        most_running: Cell<usize>,
    }

    impl Stages for Recorder {
        type Call = usize;
        type Started = usize;

        async fn is_parallel(&self, call: &usize) -> Result<bool> {
            Ok(self.plan[*call].0)
        }

        async fn run_alone(&self, call: usize) -> Result<()> {
            assert_eq!((self.running.get(), self.committed.borrow().len()), (0, call), "an exclusive call has company");
            self.run_body(self.start(call).await?).await?;
            self.commit(call).await
        }

        async fn start(&self, call: usize) -> Result<usize> {
            self.started.borrow_mut().push(call);
            Ok(call)
        }

        async fn run_body(&self, call: usize) -> Result<()> {
            self.running.update(|running| running + 1);
            self.most_running.update(|most| most.max(self.running.get()));
            let mut polls = self.plan[call].1;
            let busy = std::future::poll_fn(|task| {
                task.waker().wake_by_ref();
                polls.checked_sub(1).map_or(Poll::Ready(()), |left| {
                    polls = left;
                    Poll::Pending
                })
            });
            busy.await;
            self.running.update(|running| running - 1);
            if self.failing == Some(call) { Err(Error::new("DIED", "")) } else { Ok(()) }
        }

        async fn commit(&self, call: usize) -> Result<()> {
            self.committed.borrow_mut().push(call);
            Ok(())
        }

        fn is_aborted(&self) -> bool {
            self.abort_after.is_some_and(|count| self.started.borrow().len() >= count)
        }
    }

    fn schedule(recorder: &Recorder, limit: usize) -> Result<Vec<usize>> {
        block_on(run(recorder, (0..recorder.plan.len()).collect(), limit))
    }

    #[test]
    fn the_pool_rolls_past_a_slow_first_call() {
        let recorder = Recorder {
            plan: vec![(true, 200), (true, 9), (true, 9), (true, 9)],
            failing: Some(0),
            ..Default::default()
        };
        assert!(schedule(&recorder, 2).is_err());
        assert_eq!((recorder.started.take(), recorder.most_running.get()), (vec![0, 1, 2, 3], 2));
        assert!(recorder.committed.take().is_empty());
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn calls_start_and_commit_in_order_within_the_limit(
            plan in prop::collection::vec((prop::bool::weighted(0.8), 0..20u8), 0..24),
            limit in 1..6usize,
            abort_after in prop::option::of(0..24usize),
            failing in prop::option::weighted(0.2, 0..24usize),
        ) {
            let recorder = Recorder { plan, abort_after, failing, ..Default::default() };
            let outcome = schedule(&recorder, limit);
            let (started, committed) = (recorder.started.take(), recorder.committed.take());
            prop_assert!(started.iter().copied().eq(0..started.len()) && started.starts_with(&committed));
            prop_assert!(recorder.most_running.get() <= limit && recorder.running.get() == 0);
            match outcome {
                Ok(left) => {
                    prop_assert_eq!(&started, &committed);
                    prop_assert_eq!(started.len(), abort_after.unwrap_or(usize::MAX).min(recorder.plan.len()));
                    prop_assert!(left.into_iter().eq(started.len()..recorder.plan.len()));
                }
                Err(_) => prop_assert!(failing.is_some_and(|call| committed.len() <= call)),
            }
        }
    }
}
