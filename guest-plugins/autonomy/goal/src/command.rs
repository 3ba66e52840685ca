//! The `/goal` command.

use crate::agent_goal::AgentGoal;
use crate::record::{Phase, Record};
use dsh_sdk::commands::{Command, Invocation};
use dsh_sdk::goal::{Change, Terms};
use dsh_sdk::prelude::*;

#[derive(Debug, PartialEq)]
enum Subcommand {
    Show,
    Create(Terms),
    Change(Change),
}

pub async fn register(cx: &Context) -> Result<()> {
    let command = Command::new("goal", "Show, set or steer a goal that the agent pursues over many turns.");
    command.input("[<objective>|edit <objective>|pause|resume|clear]").register(cx, run).await
}

async fn run(cx: &Context, Invocation { agent, input, .. }: Invocation) -> Result<String> {
    let agent_goal = AgentGoal::of(cx, &agent).await?;
    let record = match parse(&input) {
        Subcommand::Show => agent_goal.current().await?,
        Subcommand::Create(terms) => Some(agent_goal.create(terms).await?),
        Subcommand::Change(change) => agent_goal.change(change).await?,
    };
    Ok(record.map_or("There is no goal. Set one with /goal <objective>.".into(), |record| {
        show(record, agent_goal.armed.get())
    }))
}

fn parse(input: &str) -> Subcommand {
    let terms = |objective: &str| Terms { objective: Some(objective.into()), max_rounds: None, extra: None };
    let (word, rest) = input.split_once(char::is_whitespace).unwrap_or((input, ""));
    match (word.to_ascii_lowercase().as_str(), rest) {
        ("", _) => Subcommand::Show,
        ("pause", "") => Subcommand::Change(Change::Pause),
        ("resume", "") => Subcommand::Change(Change::Resume),
        ("clear", "") => Subcommand::Change(Change::Clear),
        ("edit", objective) => Subcommand::Change(Change::Edit(terms(objective))),
        _ => Subcommand::Create(terms(input)),
    }
}

fn show(Record { goal, rounds_started, .. }: Record, is_armed: bool) -> String {
    let state = match goal.blocked_reason {
        Some(blocker) => format!("blocked ({})", blocker.message),
        None if goal.phase == Phase::Active && !is_armed => "active, waiting for /goal resume".into(),
        None => goal.phase.name().into(),
    };
    format!("Goal: {}\nState: {state}\nRounds: {rounds_started} of {}", goal.objective, goal.max_goal_rounds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_keyword_with_more_words_is_an_objective() {
        let terms = |objective: &str| Terms { objective: Some(objective.into()), max_rounds: None, extra: None };
        assert_eq!(parse("Clear"), Subcommand::Change(Change::Clear));
        assert_eq!(parse("clear the cache"), Subcommand::Create(terms("clear the cache")));
        assert_eq!(parse("edit\nship it"), Subcommand::Change(Change::Edit(terms("ship it"))));
    }
}
