//! Distinguishes a command from a task. `/skill-name …` and `/usr/bin/x is broken` are tasks.

use crate::outcome::USAGE;
use dsh_sdk::commands::commands;
use dsh_sdk::host::console;
use dsh_sdk::llm::{Block, Message, PluginSource, Role, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::session::log;
use dsh_sdk::skill::skills;
use dsh_sdk::{available, warn};

/// Runs `task` and returns the reply, if `task` is a command.
pub async fn run_command(cx: &Context, agent: &str, task: &str) -> Result<Option<String>> {
    if !task.trim_start().starts_with('/') || !available(commands::NAME) {
        return Ok(None);
    }
    Ok(commands::execute(cx, agent.into(), task.trim().into()).await?.map(|reply| reply.text))
}

/// Refuses a lone `/word` that is neither a command nor a skill. It is a typo, which the model should not have to guess
/// at.
pub async fn refuse_unknown_command(cx: &Context, agent: &str, task: &str) -> Result<()> {
    let Some(name) = lone_name(task) else { return Ok(()) };
    let mut known = Vec::new();
    if available(commands::NAME) {
        known.extend(commands::all(cx, agent.into()).await?.into_iter().map(|command| command.name));
    }
    if available(skills::NAME) {
        let listing = skills::all(cx, log::header_of(cx, agent.into()).await?.cwd).await?;
        if listing.invoked_by(name).is_some() {
            return Ok(());
        }
        known.extend(listing.skills.into_iter().filter(|skill| skill.user_invocable).map(|skill| skill.name));
    }
    if known.iter().any(|known| known == name) {
        return Ok(());
    }
    let known = if known.is_empty() { "none".into() } else { format!("/{}", known.join(", /")) };
    Err(Error::new(USAGE, format!("/{name} is no command or skill; there are {known}")))
}

fn lone_name(task: &str) -> Option<&str> {
    let is_name = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c));
    task.trim().strip_prefix('/').filter(is_name)
}

/// Warns, and returns true, if stdin holds input that the model will not get.
pub fn warn_if_unread() -> bool {
    let is_unread = console::has_unread_input();
    if is_unread {
        warn!(
            "stdin has input that the model does not get; add --stdin to send it, or `< /dev/null` to say that it isn't meant for dsh"
        );
    }
    is_unread
}

/// Piped text is data, so its message does not have the user as its source.
pub fn piped_message(piped: &str) -> Message {
    let source = Source::Plugin(PluginSource { plugin: "headless".into(), form: Some("relay".into()), extra: None });
    let text = format!("The user piped this in with the next message:\n<stdin>\n{piped}\n</stdin>");
    Message::new(Role::User, source, vec![Block::Text(text)])
}
