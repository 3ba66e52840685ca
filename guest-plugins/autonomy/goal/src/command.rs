//! `/goal`.

use crate::pursuit::Pursuit;
use crate::record::{Phase, Record};
use dsh_sdk::commands::{Command, Invocation};
use dsh_sdk::goal::{Change, Terms};
use dsh_sdk::prelude::*;

#[derive(Debug, PartialEq)]
enum Wish {
    Show,
    Create(Terms),
    Change(Change),
}

pub async fn register(cx: &Context) -> Result<()> {
    let command = Command::new("goal", "Show, set or steer a goal that the agent pursues over many turns.");
    command.input("[<objective>|edit <objective>|pause|resume|clear]").register(cx, run).await
}

async fn run(cx: &Context, Invocation { agent, input, .. }: Invocation) -> Result<String> {
    let pursuit = Pursuit::of(cx, &agent).await?;
    let record = match parse(&input) {
        Wish::Show => pursuit.current().await?,
        Wish::Create(terms) => Some(pursuit.create(terms).await?),
        Wish::Change(change) => pursuit.change(change).await?,
    };
    Ok(record
        .map_or("There is no goal. Set one with /goal <objective>.".into(), |record| show(record, pursuit.armed.get())))
}

fn parse(input: &str) -> Wish {
    let terms = |objective: &str| Terms { objective: Some(objective.into()), max_rounds: None, extra: None };
    let (word, rest) = input.split_once(char::is_whitespace).unwrap_or((input, ""));
    match (word.to_ascii_lowercase().as_str(), rest) {
        ("", _) => Wish::Show,
        ("pause", "") => Wish::Change(Change::Pause),
        ("resume", "") => Wish::Change(Change::Resume),
        ("clear", "") => Wish::Change(Change::Clear),
        ("edit", objective) => Wish::Change(Change::Edit(terms(objective))),
        _ => Wish::Create(terms(input)),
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
        assert_eq!(parse("Clear"), Wish::Change(Change::Clear));
        assert_eq!(parse("clear the cache"), Wish::Create(terms("clear the cache")));
        assert_eq!(parse("edit\nship it"), Wish::Change(Change::Edit(terms("ship it"))));
    }
}
