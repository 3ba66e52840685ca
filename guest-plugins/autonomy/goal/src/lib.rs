//! Goals: an objective that an agent pursues in round after round, until it is complete, blocked or paused.

mod agent_goal;
mod command;
mod goal_log;
mod model_tools;
mod record;
mod rounds;

use agent_goal::AgentGoal;
use dsh_sdk::goal::{Change, Goal, Terms, goals};
use dsh_sdk::prelude::*;
use dsh_sdk::{ListenOptions, PerAgent, agent, background, commands, tools};
use std::num::NonZeroU32;
use std::rc::Rc;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// For a goal that names no limit.
    default_max_goal_rounds: NonZeroU32,
    /// The first round in which the model may give up.
    blocked_after_consecutive_rounds: NonZeroU32,
}

impl Default for Config {
    fn default() -> Self {
        let [most, earliest] = [256, 3].map(|rounds| NonZeroU32::new(rounds).expect("not zero"));
        Self { default_max_goal_rounds: most, blocked_after_consecutive_rounds: earliest }
    }
}

struct Goals {
    config: Config,
    agent_goals: PerAgent<Rc<AgentGoal>>,
}
impl State for Goals {}
export!(Goals: goals, tools::tool, commands::command, agent::pre_step, background::pending, background::ending, background::stopping);

impl Plugin for Goals {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        Self { config, agent_goals: PerAgent::default() }.install();
        agent::pre_step::listen_with(&cx, ListenOptions::topics(["input"]).and_unless("prompt"), rounds::before_step)?;
        background::pending::listen_with(&cx, ListenOptions::default().once_used(), rounds::pending)?;
        background::ending::listen_with(&cx, ListenOptions::default().once_used(), rounds::ending)?;
        background::stopping::listen(&cx, async |cx, request: background::StopRequest| match request.target {
            background::Target::Everything => rounds::ending(cx, request.agent).await,
            _ => Ok(()),
        })?;
        model_tools::register(&cx).await?;
        command::register(&cx).await
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(goals::NAME, "goals").remote(goals::NAME);
    }
}

impl goals::Guest for Goals {
    async fn current(cx: &Context, agent: String) -> Result<Option<Goal>> {
        let agent_goal = AgentGoal::of(cx, &agent).await?;
        Ok(agent_goal.current().await?.map(|record| record.into_goal(agent_goal.armed.get())))
    }

    async fn create(cx: &Context, agent: String, terms: Terms) -> Result<Goal> {
        Ok(AgentGoal::of(cx, &agent).await?.create(terms).await?.into_goal(true))
    }

    async fn update(cx: &Context, agent: String, id: String, revision: u32, change: Change) -> Result<Option<Goal>> {
        let agent_goal = AgentGoal::of(cx, &agent).await?;
        Ok(agent_goal.update(&id, revision, change).await?.map(|record| record.into_goal(agent_goal.armed.get())))
    }
}
