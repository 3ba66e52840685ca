//! The steps that the replay took in one stage, which the guest must now ask for in the same order.

use super::Outcome;
use super::record::{Record, RecordedStep};
use std::collections::VecDeque;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub struct Backlog {
    /// The stage's place in the record, and that of its next step.
    stage: usize,
    step: usize,
    /// Those of the steps that the guest has yet to ask for.
    pub outcomes: VecDeque<Outcome>,
    /// Whether the replay reached the end of the stage. If not, the guest goes on by itself after these steps.
    pub is_whole: bool,
    /// Cancelled once the guest may take other calls.
    pub caught_up: CancellationToken,
}

pub struct Mismatch;

impl Backlog {
    pub fn of_stage(stage: usize) -> Self {
        Self { stage, ..Self::default() }
    }

    pub fn is_active(&self) -> bool {
        self.is_whole || !self.outcomes.is_empty()
    }

    /// `None` if the step is a new one, which the guest may take.
    pub fn take(&mut self, record: &Record, step: Option<&RecordedStep>) -> Option<Result<Outcome, Mismatch>> {
        let outcome = self.is_active().then(|| self.outcomes.pop_front())?;
        if !self.is_active() {
            self.caught_up.cancel();
        }
        let taken = record.stages[self.stage].steps.get(self.step).map(|(taken, _)| taken);
        self.step += 1;
        Some(outcome.filter(|_| taken == step).ok_or(Mismatch))
    }

    /// The guest has returned from the stage.
    pub fn close(&mut self, is_ok: bool) -> Result<(), Mismatch> {
        if !self.outcomes.is_empty() || self.is_whole && !is_ok {
            return Err(Mismatch);
        }
        std::mem::take(self).caught_up.cancel();
        Ok(())
    }
}
