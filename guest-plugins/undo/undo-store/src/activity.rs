//! When a session's tools ran, which tells its changes from those of others. This module does no I/O.

use crate::compare::latest_moment;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Activity {
    /// The start and the end of each period in which the session may have written.
    periods: Vec<(u64, u64)>,
    /// For each agent in a step that may write, when its first such call began.
    writing: BTreeMap<String, u64>,
    last_step_ends: BTreeMap<String, u64>,
    /// What the session may have changed that is not covered.
    pub notes: BTreeSet<String>,
}

impl Activity {
    pub fn begin_call(&mut self, agent: &str, now: u64) {
        self.writing.entry(agent.into()).or_insert(now);
    }

    /// A period lasts until its step ends, so that it includes the hooks that follow a call.
    pub fn end_step(&mut self, agent: &str, now: u64) {
        self.periods.extend(self.writing.remove(agent).map(|start| (start, now)));
        self.last_step_ends.insert(agent.into(), now);
    }

    /// Hooks may also run between the last step and the turn's end.
    pub fn end_turn(&mut self, agent: &str, now: u64) {
        let starts = [self.writing.remove(agent), self.last_step_ends.remove(agent)];
        self.periods.extend(starts.into_iter().flatten().map(|start| (start, now)));
    }

    pub fn add_period(&mut self, start: u64, end: u64) {
        self.periods.push((start, end));
    }

    /// Returns the activity so far. Steps that are under way count both in it and in what follows.
    pub fn split_off(&mut self) -> Self {
        let (periods, notes) = (std::mem::take(&mut self.periods), std::mem::take(&mut self.notes));
        Self { periods, notes, writing: self.writing.clone(), last_step_ends: BTreeMap::new() }
    }

    pub fn covers(&self, file_time: u64) -> bool {
        let mut periods = self.periods.iter().copied().chain(self.writing.values().map(|start| (*start, u64::MAX)));
        periods.any(|(start, end)| start <= latest_moment(file_time) && file_time <= end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_while_the_model_thinks_is_not_covered() {
        let mut activity = Activity::default();
        activity.begin_call("main", 100);
        activity.begin_call("main", 150);
        activity.end_step("main", 200);
        activity.end_step("main", 500);
        activity.end_turn("main", 600);
        activity.begin_call("sub", 800);
        let times = [50, 95, 120, 200, 300, 550, 700, 900];
        let earlier = activity.split_off();
        assert_eq!(times.map(|time| earlier.covers(time)), [false, true, true, true, false, true, false, true]);
        assert_eq!([120, 900].map(|time| activity.covers(time)), [false, true]);
    }
}
