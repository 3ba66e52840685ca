//! A session's reminders, folded from the `schedule/change` events of its log.

use dsh_sdk::prelude::*;
use jiff::Timestamp;
use serde::Serializer;
use std::collections::BTreeSet;
use std::fmt;

/// A time in UTC, always written with milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Instant(Timestamp);

impl Instant {
    pub fn now() -> Self {
        Self::from_millis(dsh_sdk::now() as i64).expect("the clock is before the year 9999")
    }

    pub fn from_millis(millis: i64) -> Option<Self> {
        Timestamp::from_millisecond(millis).ok().map(Self)
    }

    pub fn after(self, seconds: i64) -> Option<Self> {
        Self::from_millis(self.0.as_millisecond().checked_add(seconds.checked_mul(1000)?)?)
    }

    pub fn millis_since(self, earlier: Self) -> i64 {
        self.0.as_millisecond() - earlier.0.as_millisecond()
    }
}

impl fmt::Display for Instant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.3}", self.0)
    }
}

impl Serialize for Instant {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum Kind {
    After { after_seconds: i64 },
    At,
    Every { every_seconds: i64 },
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reminder {
    pub id: String,
    #[serde(flatten)]
    pub kind: Kind,
    pub prompt: String,
    /// When it is next due.
    pub scheduled_at: Instant,
}

impl Reminder {
    pub fn period(&self) -> Option<i64> {
        if let Kind::Every { every_seconds: seconds @ 1.. } = self.kind { Some(seconds) } else { None }
    }

    /// Returns the last time up to `now` at which the reminder was due. Earlier times that were missed are skipped.
    pub fn occurrence(&self, now: Instant) -> Instant {
        let late = now.millis_since(self.scheduled_at).max(0) / 1000;
        let latest = self.period().and_then(|period| self.scheduled_at.after(late - late % period));
        latest.unwrap_or(self.scheduled_at)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "operation", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum Change {
    Create {
        schedule: Reminder,
    },
    Delete {
        id: String,
    },
    Dispatch {
        id: String,
        /// When the reminder was delivered. Only a recurring reminder has this.
        #[serde(skip_serializing_if = "Option::is_none")]
        accepted_at: Option<Instant>,
    },
}

#[derive(Default)]
pub struct ReminderSet {
    /// The reminders in the order of their creation.
    pub reminders: Vec<Reminder>,
    used_ids: BTreeSet<String>,
}

impl ReminderSet {
    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Create { schedule } => {
                self.used_ids.insert(schedule.id.clone());
                self.reminders.push(schedule);
            }
            Change::Delete { id } | Change::Dispatch { id, accepted_at: None } => {
                self.reminders.retain(|reminder| reminder.id != id);
            }
            Change::Dispatch { id, accepted_at: Some(now) } => self.reminders.retain_mut(|reminder| {
                if reminder.id != id {
                    return true;
                }
                let next = reminder.period().and_then(|period| reminder.occurrence(now).after(period));
                next.map(|next| reminder.scheduled_at = next).is_some()
            }),
        }
    }

    pub fn fresh_id(&self) -> String {
        let mut ids = (self.used_ids.len() + 1..).map(|number| format!("schedule-{number}"));
        ids.find(|id| !self.used_ids.contains(id)).expect("there are more numbers than reminders")
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.reminders.iter().map(|reminder| reminder.scheduled_at).min()
    }

    /// Returns the reminders for the next turn: the earliest one-shot reminder that is due, or else all recurring ones
    /// that are due.
    pub fn due(&self, now: Instant) -> Vec<Reminder> {
        let mut due: Vec<Reminder> = self.reminders.iter().filter(|one| one.scheduled_at <= now).cloned().collect();
        due.sort_by_key(|reminder| (reminder.period().is_some(), reminder.scheduled_at));
        if due.first().is_some_and(|first| first.period().is_none()) {
            due.truncate(1);
        }
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn second(second: i64) -> Instant {
        Instant::from_millis(second * 1000).unwrap()
    }

    fn reminder_set(rules: &[(Kind, i64)]) -> ReminderSet {
        let mut reminder_set = ReminderSet::default();
        for &(kind, due) in rules {
            let schedule =
                Reminder { id: reminder_set.fresh_id(), kind, prompt: "p".into(), scheduled_at: second(due) };
            reminder_set.apply(Change::Create { schedule });
        }
        reminder_set
    }

    #[test]
    fn a_recurring_reminder_skips_what_it_missed_and_keeps_its_alignment() {
        let mut reminder_set = reminder_set(&[(Kind::Every { every_seconds: 300 }, 310)]);
        assert_eq!(reminder_set.reminders[0].occurrence(second(1300)), second(1210));
        reminder_set.apply(Change::Dispatch { id: "schedule-1".into(), accepted_at: Some(second(1300)) });
        assert_eq!(reminder_set.next_due(), Some(second(1510)));
    }

    #[test]
    fn one_shots_come_first_one_at_a_time_and_ids_are_not_reused() {
        let every = Kind::Every { every_seconds: 300 };
        let mut reminder_set = reminder_set(&[(every, 1), (Kind::At, 9), (Kind::At, 5), (every, 2), (Kind::At, 11)]);
        for expected in [&["schedule-3"][..], &["schedule-2"], &["schedule-1", "schedule-4"], &[]] {
            let due = reminder_set.due(second(10));
            assert_eq!(Vec::from_iter(due.iter().map(|reminder| reminder.id.as_str())), expected);
            for reminder in due {
                reminder_set
                    .apply(Change::Dispatch { accepted_at: reminder.period().map(|_| second(10)), id: reminder.id });
            }
        }
        assert_eq!((reminder_set.reminders.len(), reminder_set.fresh_id().as_str()), (3, "schedule-6"));
    }
}
