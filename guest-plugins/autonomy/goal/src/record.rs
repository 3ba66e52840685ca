//! A goal as the log has it, and the rules by which it changes.

use dsh_sdk::goal::{self, Change, Goal, Terms};
use dsh_sdk::prelude::*;

const MAX_TEXT_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub goal: Snapshot,
    pub rounds_started: u32,
    pub created_at: u64,
    pub updated_at: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub id: String,
    pub revision: u32,
    pub objective: String,
    pub phase: Phase,
    pub max_goal_rounds: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked_reason: Option<Blocker>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Active,
    Paused,
    Blocked,
    Complete,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Blocker {
    pub code: String,
    pub message: String,
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Paused => "paused",
            Self::Blocked => "blocked",
            Self::Complete => "complete",
        }
    }
}

impl Record {
    pub fn new(id: String, objective: &str, max_rounds: u32, now: u64) -> Result<Self> {
        let (objective, max_goal_rounds) = (checked_objective(objective)?, checked_rounds(max_rounds)?);
        let goal = Snapshot { id, revision: 1, objective, phase: Phase::Active, max_goal_rounds, blocked_reason: None };
        Ok(Self { goal, rounds_started: 0, created_at: now, updated_at: now })
    }

    /// Returns the next revision. After `Clear`, only its id, revision number and time are meaningful.
    pub fn changed(&self, change: &Change, now: u64) -> Result<Self> {
        let mut goal = Snapshot { revision: self.goal.revision + 1, ..self.goal.clone() };
        let refused = |why: String| Err(Error::new("GOAL_INVALID_TRANSITION", why));
        match (change, goal.phase) {
            (Change::Clear, _) => {}
            (Change::Edit(Terms { objective: None, max_rounds: None, .. }), _) => {
                return Err(Error::new("GOAL_INVALID_EDIT", "an edit needs a new objective or a new round limit"));
            }
            (Change::Edit(Terms { objective, max_rounds, .. }), _) => {
                goal.objective = checked_objective(objective.as_ref().unwrap_or(&goal.objective))?;
                goal.max_goal_rounds = checked_rounds(max_rounds.unwrap_or(goal.max_goal_rounds))?;
            }
            (_, Phase::Complete) => return refused("the goal is complete; start another".into()),
            (Change::Resume, _) if self.is_out_of_rounds() => {
                return refused(format!("the goal has had its {} rounds; raise its limit first", goal.max_goal_rounds));
            }
            (Change::Resume, _) => (goal.phase, goal.blocked_reason) = (Phase::Active, None),
            (Change::Complete, _) => (goal.phase, goal.blocked_reason) = (Phase::Complete, None),
            (Change::Pause, Phase::Active) => goal.phase = Phase::Paused,
            (Change::Block(why), Phase::Active) => {
                (goal.phase, goal.blocked_reason) = (Phase::Blocked, Some(checked_blocker(why)?))
            }
            (Change::Pause | Change::Block(_), phase) => {
                return refused(format!("the goal is {}, not active", phase.name()));
            }
        }
        Ok(Self { goal, updated_at: now.max(self.updated_at), ..*self })
    }

    pub fn is_out_of_rounds(&self) -> bool {
        self.rounds_started >= self.goal.max_goal_rounds
    }

    pub fn require_current(&self, id: &str, revision: u32) -> Result<()> {
        if (id, revision) == (&self.goal.id, self.goal.revision) {
            return Ok(());
        }
        let Snapshot { id, revision, .. } = &self.goal;
        Err(Error::new("GOAL_STALE_REVISION", format!("the goal is now {id} at revision {revision}; read it again")))
    }

    pub fn into_goal(self, armed: bool) -> Goal {
        let Snapshot { id, revision, objective, phase, max_goal_rounds: max_rounds, blocked_reason } = self.goal;
        let phase = match (phase, blocked_reason) {
            (Phase::Active, _) => goal::Phase::Active,
            (Phase::Complete, _) => goal::Phase::Complete,
            (_, Some(Blocker { code, message })) => goal::Phase::Blocked(goal::Blocker { code, message }),
            (_, None) => goal::Phase::Paused,
        };
        Goal { id, revision, objective, phase, max_rounds, rounds_started: self.rounds_started, armed, extra: None }
    }
}

fn checked_text(text: &str, code: &str, name: &str) -> Result<String> {
    match text.trim() {
        "" => Err(Error::new(code, format!("the {name} is empty"))),
        text if text.len() > MAX_TEXT_BYTES => {
            Err(Error::new(code, format!("the {name} is over 64 KiB; put it in a file")))
        }
        text => Ok(text.into()),
    }
}

fn checked_objective(objective: &str) -> Result<String> {
    checked_text(objective, "GOAL_INVALID_OBJECTIVE", "objective")
}

fn checked_rounds(rounds: u32) -> Result<u32> {
    if rounds == 0 { Err(Error::new("GOAL_INVALID_MAX_ROUNDS", "a goal needs at least one round")) } else { Ok(rounds) }
}

fn checked_blocker(goal::Blocker { code, message }: &goal::Blocker) -> Result<Blocker> {
    const INVALID: &str = "GOAL_INVALID_BLOCK_REASON";
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    if !code.starts_with(|c: char| c.is_ascii_lowercase()) || !code.split('-').all(is_word) {
        return Err(Error::new(INVALID, format!("the code {code:?} is not in lower case with hyphens")));
    }
    Ok(Blocker { code: code.clone(), message: checked_text(message, INVALID, "reason for blocking")? })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(message: &str) -> Change {
        Change::Block(goal::Blocker { code: "no-key".into(), message: message.into() })
    }

    fn after(changes: &[Change]) -> Result<Record> {
        changes.iter().try_fold(Record::new("g".into(), " ship ", 2, 10)?, |record, change| record.changed(change, 5))
    }

    #[test]
    fn each_change_is_a_revision_and_only_a_blocked_goal_has_a_reason() {
        let blocked = after(&[Change::Pause, Change::Resume, block(" why ")]).unwrap();
        assert_eq!((blocked.goal.revision, blocked.updated_at, &*blocked.goal.objective), (4, 10, "ship"));
        assert_eq!(blocked.goal.blocked_reason.unwrap().message, "why");
        for change in [Change::Resume, Change::Complete] {
            assert_eq!(after(&[block("why"), change]).unwrap().goal.blocked_reason, None);
        }
    }

    #[test]
    fn invalid_changes_are_refused() {
        let edit = |objective: Option<&str>, max_rounds| {
            Change::Edit(Terms { objective: objective.map(Into::into), max_rounds, extra: None })
        };
        let cases = [
            (vec![Change::Pause, Change::Pause], "GOAL_INVALID_TRANSITION"),
            (vec![Change::Pause, block("why")], "GOAL_INVALID_TRANSITION"),
            (vec![Change::Complete, Change::Resume], "GOAL_INVALID_TRANSITION"),
            (vec![block(" ")], "GOAL_INVALID_BLOCK_REASON"),
            (vec![edit(None, None)], "GOAL_INVALID_EDIT"),
            (vec![edit(Some("\n"), None)], "GOAL_INVALID_OBJECTIVE"),
            (vec![edit(None, Some(0))], "GOAL_INVALID_MAX_ROUNDS"),
        ];
        for (changes, code) in cases {
            assert_eq!(after(&changes).unwrap_err().code, code, "{changes:?}");
        }
        let exhausted = Record { rounds_started: 2, ..after(&[Change::Pause]).unwrap() };
        assert!(exhausted.changed(&Change::Resume, 0).unwrap_err().message.contains("raise its limit"));
        assert!(exhausted.changed(&edit(None, Some(3)), 0).unwrap().changed(&Change::Resume, 0).is_ok());
    }
}
