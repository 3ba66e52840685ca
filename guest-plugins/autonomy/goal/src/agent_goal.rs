//! One live agent's goal.

use crate::goal_log::GoalLog;
use crate::record::{Phase, Record};
use crate::{Goals, rounds};
use dsh_sdk::agent::agents;
use dsh_sdk::goal::{Change, Terms};
use dsh_sdk::prelude::*;
use dsh_sdk::task::{Mutex, Signal};
use dsh_sdk::{now, uuid};
use std::cell::Cell;
use std::rc::Rc;

pub struct AgentGoal {
    pub agent: String,
    /// The agent's own context, which is cancelled when the agent is disposed of.
    pub cx: Context,
    goal_log: Mutex<GoalLog>,
    pub armed: Cell<bool>,
    pub driver: rounds::Driver,
    pub changed: Signal,
}

impl AgentGoal {
    /// Returns `None` if nobody has asked about the agent's goal. In that case the goal can't be armed.
    pub fn existing(agent: &str) -> Option<Rc<Self>> {
        Goals::get().agent_goals.get(agent)
    }

    pub async fn of(cx: &Context, agent: &str) -> Result<Rc<Self>> {
        let cx = agents::context_of(cx, agent.into()).await?;
        if let Some(existing) = Self::existing(agent) {
            return Ok(existing);
        }
        let (goal_log, armed, driver, changed) = Default::default();
        let agent_goal = Rc::new(Self { agent: agent.into(), cx, goal_log, armed, driver, changed });
        Goals::get().agent_goals.insert_scoped(&agent_goal.cx, agent, agent_goal.clone());
        Ok(agent_goal)
    }

    pub async fn current(&self) -> Result<Option<Record>> {
        let mut goal_log = self.goal_log.lock().await;
        goal_log.catch_up(&self.cx, &self.agent).await?;
        Ok(goal_log.record.clone())
    }

    pub async fn create(self: &Rc<Self>, terms: Terms) -> Result<Record> {
        let max_rounds = terms.max_rounds.unwrap_or(Goals::get().config.default_max_goal_rounds.get());
        let record = Record::new(format!("goal-{}", uuid()), &terms.objective.unwrap_or_default(), max_rounds, now())?;
        let mut goal_log = self.goal_log.lock().await;
        goal_log.catch_up(&self.cx, &self.agent).await?;
        if let Some(other) = goal_log.record.as_ref().filter(|other| other.goal.phase != Phase::Complete) {
            let why =
                format!("there is a goal already, which is {}; edit, complete or clear it", other.goal.phase.name());
            return Err(Error::new("GOAL_ALREADY_EXISTS", why));
        }
        rounds::arm(self, goal_log.write(&self.cx, &self.agent, record.clone(), None).await?);
        Ok(record)
    }

    pub async fn update(self: &Rc<Self>, id: &str, revision: u32, change: Change) -> Result<Option<Record>> {
        let mut goal_log = self.goal_log.lock().await;
        goal_log.catch_up(&self.cx, &self.agent).await?;
        let record = goal_log.record.as_ref().ok_or_else(no_goal)?;
        record.require_current(id, revision)?;
        if change == Change::Resume && self.armed.get() {
            return Err(Error::new("GOAL_INVALID_TRANSITION", "the goal is being pursued already"));
        }
        let changed = record.changed(&change, now())?;
        let seq = goal_log.write(&self.cx, &self.agent, changed, Some(&change)).await?;
        match change {
            Change::Edit(_) => {}
            Change::Resume => rounds::arm(self, seq),
            _ => self.disarm(),
        }
        Ok(goal_log.record.clone())
    }

    /// Changes the goal at whatever revision it is.
    pub async fn change(self: &Rc<Self>, change: Change) -> Result<Option<Record>> {
        let Record { goal, .. } = self.current().await?.ok_or_else(no_goal)?;
        self.update(&goal.id, goal.revision, change).await
    }

    pub fn disarm(&self) {
        self.armed.set(false);
    }
}

pub fn no_goal() -> Error {
    Error::new("GOAL_NOT_FOUND", "this session has no goal")
}
