//! `/diff`, `/undo` and `/redo`.

use crate::Undo;
use dsh_sdk::commands::{Command, Invocation};
use dsh_sdk::prelude::*;
use dsh_sdk::text;
use dsh_sdk::undo::{Action, Report, Request, undo};

/// A longer reply would be cut without notice when it is logged.
const MAX_REPLY_BYTES: usize = 60 << 10;

pub async fn register(cx: &Context) -> Result<()> {
    let description = "Show what this session, or one turn, changed in the workspace.";
    Command::new("diff", description).input("[turn]").register(cx, diff).await?;
    let description = "Take back the last turn's changes to files, or all of those after a turn.";
    Command::new("undo", description).input("[turn] [--force]").register(cx, undo).await?;
    let redo =
        async |cx: &Context, invocation: Invocation| reply(run(cx, invocation.agent, Action::Redo, false).await?);
    Command::new("redo", "Take back the last /undo.").register(cx, redo).await
}

async fn diff(cx: &Context, Invocation { agent, input, .. }: Invocation) -> Result<String> {
    let action = Action::Diff(parse_turn(&input, "/diff [turn]")?);
    let Report { text, notes, .. } = run(cx, agent.clone(), action, false).await?;
    let mut reply = notes.into_iter().chain([text]).collect::<Vec<_>>().join("\n");
    if reply.len() > MAX_REPLY_BYTES {
        reply.truncate(text::head(&reply, MAX_REPLY_BYTES).rfind('\n').unwrap_or(0));
        reply += &format!("\nThe diff goes on. `dsh sessions diff {agent}` shows all of it.");
    }
    Ok(reply.trim_end_matches('\n').into())
}

async fn undo(cx: &Context, Invocation { agent, input, .. }: Invocation) -> Result<String> {
    let (flags, words): (Vec<_>, Vec<_>) = input.split_whitespace().partition(|word| *word == "--force");
    let action = Action::Undo(parse_turn(&words.join(" "), "/undo [turn] [--force]")?);
    reply(run(cx, agent, action, !flags.is_empty()).await?)
}

async fn run(cx: &Context, session: String, action: Action, force: bool) -> Result<Report> {
    <Undo as undo::Guest>::run(cx, Request { session, action, force, extra: None }).await
}

fn reply(Report { text, notes, is_complete, .. }: Report) -> Result<String> {
    let text = [text.trim_end().into()].into_iter().chain(notes).collect::<Vec<_>>().join("\n");
    if is_complete { Ok(text) } else { Err(Error::new("INCOMPLETE", text)) }
}

fn parse_turn(input: &str, usage: &str) -> Result<Option<u32>> {
    let number = (!input.is_empty()).then(|| input.strip_prefix('@').unwrap_or(input).parse());
    number.transpose().map_err(|_| Error::new("INVALID_ARGS", format!("{input:?} is no turn's number; use {usage}")))
}
