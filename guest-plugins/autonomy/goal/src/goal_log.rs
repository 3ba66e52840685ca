//! Reads and writes a goal's events in the log: its changes, and the messages that open its rounds.

use crate::record::Record;
use dsh_sdk::Other;
use dsh_sdk::goal::Change;
use dsh_sdk::llm::{Block, Message, Role, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, EventData};
use serde_json::{Value, json};

const EVENT: &str = "goal/change";
const ROUND: &str = "goal";

/// The source of the message that opens a round.
#[derive(Serialize, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Round {
    goal_id: String,
    revision: u32,
    round: u32,
}

impl Round {
    pub fn numbered(round: u32, record: &Record) -> Self {
        Self { goal_id: record.goal.id.clone(), revision: record.goal.revision, round }
    }

    pub fn of(message: &Message) -> Option<Self> {
        match &message.source {
            Source::Other(source) if source.kind == ROUND => serde_json::from_str(&source.data).ok(),
            _ => None,
        }
    }
}

pub fn next_round(record: &Record) -> Message {
    let round = Round::numbered(record.rounds_started + 1, record);
    let text = format!(
        "Round {} of at most {} towards this goal (goal_id {}, revision {}):\n{}\n\n\
         Go on from the present state of the work. Once you have checked that the whole goal is met, mark it complete \
         with update_goal. Otherwise get as far as you can, and another round follows.",
        round.round,
        record.goal.max_goal_rounds,
        round.goal_id,
        round.revision,
        json!(record.goal.objective),
    );
    let source = Source::Other(Other { kind: ROUND.into(), data: json!(round).to_string() });
    Message::new(Role::User, source, vec![Block::Text(text)])
}

/// A session's goal, as of the events before `next`.
#[derive(Default)]
pub struct GoalLog {
    pub record: Option<Record>,
    next: u64,
}

impl GoalLog {
    /// Reads the log only from the last change on, since that event holds the whole goal.
    pub async fn catch_up(&mut self, cx: &Context, agent: &str) -> Result<()> {
        let change = session::log::latest(cx, agent.into(), EVENT.into()).await?;
        if let Some(change) = change.filter(|change| change.seq >= self.next)
            && let EventData::Other(other) = &change.data
        {
            let data: Value = serde_json::from_str(&other.data)?;
            self.record = if data["operation"] == "clear" { None } else { Some(serde_json::from_value(data)?) };
            self.next = change.seq + 1;
        }
        let Some(record) = &mut self.record else { return Ok(()) };
        for event in session::read_all(cx, agent, self.next, &["user/message"]).await? {
            self.next = event.seq + 1;
            if let Some(round) = event.data.message().and_then(Round::of).filter(|of| of.goal_id == record.goal.id) {
                record.rounds_started = round.round;
            }
        }
        Ok(())
    }

    /// Logs `record` as the outcome of `change`, or else as a new goal, and returns the event's seq.
    pub async fn write(&mut self, cx: &Context, agent: &str, record: Record, change: Option<&Change>) -> Result<u64> {
        let operation = match change {
            None => "create",
            Some(Change::Edit(_)) => "edit",
            Some(Change::Pause) => "pause",
            Some(Change::Resume) => "resume",
            Some(Change::Complete) => "complete",
            Some(Change::Block(_)) => "block",
            Some(Change::Clear) => "clear",
        };
        let is_cleared = change == Some(&Change::Clear);
        let mut data = json!(record);
        if is_cleared {
            data = json!({"cleared": {"id": record.goal.id, "revision": record.goal.revision}, "clearedAt": record.updated_at});
        }
        (data["kind"], data["version"], data["operation"]) = (EVENT.into(), 1.into(), operation.into());
        let seq = session::append(cx, agent, EventData::other(EVENT, &data)?).await?;
        *self = Self { record: (!is_cleared).then_some(record), next: seq + 1 };
        Ok(seq)
    }
}
