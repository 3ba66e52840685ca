//! The steps that the replay took in one stage, which the guest must now ask for in the same order.

use super::Outcome;
use super::record::RecordedStep;
use std::collections::VecDeque;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub struct Backlog {
    pub steps: VecDeque<(RecordedStep, Outcome)>,
    /// Whether the replay reached the end of the stage. If not, the guest goes on by itself after these steps.
    pub is_whole: bool,
    /// Cancelled once the guest may take other calls.
    pub caught_up: CancellationToken,
}

pub struct Mismatch;

impl Backlog {
    pub fn is_active(&self) -> bool {
        self.is_whole || !self.steps.is_empty()
    }

    /// `None` if the step is a new one, which the guest may take.
    pub fn take(&mut self, step: Option<&RecordedStep>) -> Option<Result<Outcome, Mismatch>> {
        let repeated = self.is_active().then(|| self.steps.pop_front())?;
        if !self.is_active() {
            self.caught_up.cancel();
        }
        Some(repeated.filter(|(taken, _)| Some(taken) == step).map(|(_, outcome)| outcome).ok_or(Mismatch))
    }

    /// The guest has returned from the stage.
    pub fn close(&mut self, is_ok: bool) -> Result<(), Mismatch> {
        if !self.steps.is_empty() || self.is_whole && !is_ok {
            return Err(Mismatch);
        }
        std::mem::take(self).caught_up.cancel();
        Ok(())
    }
}
