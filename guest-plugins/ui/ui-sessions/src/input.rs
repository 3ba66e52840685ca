//! What the user sends to a live session: a message, a command or a mode.

use crate::Sessions;
use dsh_agent_control::{USAGE, images};
use dsh_sdk::agent::{AgentInfo, agents};
use dsh_sdk::commands::{self, commands as service};
use dsh_sdk::llm::{Block, Message, Role, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{InboxQueue, PlanModeEvent, PluginEvent};
use dsh_sdk::skill::skills;
use dsh_sdk::ui::ImageUpload;
use dsh_sdk::{available, extra};

const PLAN: &str = "plan";

pub fn queue(steers: bool) -> InboxQueue {
    if steers { InboxQueue::NextStep } else { InboxQueue::NextTurn }
}

pub fn require_content(text: &str, uploads: &[ImageUpload]) -> Result<()> {
    if text.trim().is_empty() && uploads.is_empty() { Err(Error::new(USAGE, "the message is empty")) } else { Ok(()) }
}

pub async fn send(
    cx: &Context,
    agent: &AgentInfo,
    text: String,
    uploads: Vec<ImageUpload>,
    steers: bool,
) -> Result<()> {
    let (id, mut content) = (&agent.header.id, Vec::new());
    for ImageUpload { name, base64 } in uploads {
        let stored = images::store(cx, &agent.config, Some(name.clone()), &base64).await;
        content.push(stored.map_err(|error| Error::new(&error.code, format!("{name}: {error}")))?);
    }
    let cx = &Sessions::get().stopper.release(id).await?;
    if run_command(cx, id, &text, content.clone()).await? {
        return Ok(());
    }
    refuse_unknown_command(cx, agent, &text).await?;
    content.splice(..0, (!text.trim().is_empty()).then_some(Block::Text(text)));
    agents::send(cx, id.clone(), Message::new(Role::User, Source::User, content), queue(steers), true).await
}

/// Returns false if `line` names no command.
async fn run_command(cx: &Context, session: &str, line: &str, attachments: Vec<Block>) -> Result<bool> {
    Ok(available(service::NAME) && service::execute_with(cx, session.into(), line.into(), attachments).await?.is_some())
}

/// A mistyped `/plan` must not become a task that changes files.
async fn refuse_unknown_command(cx: &Context, agent: &AgentInfo, text: &str) -> Result<()> {
    let Some((name, _)) = commands::parse(text).filter(|_| text.starts_with('/')) else { return Ok(()) };
    if available(skills::NAME) {
        let scope = agents::context_of(cx, agent.header.id.clone()).await?;
        let all = skills::all(&scope, agent.header.cwd.clone()).await?.skills;
        if all.iter().any(|it| it.user_invocable && (it.name == name || extra::get(&it.extra, "alias") == *name)) {
            return Ok(());
        }
    }
    let remedy = "type / to see those that there are, or start with a space to send it as text";
    Err(Error::new("UNKNOWN_COMMAND", format!("there is no command or skill /{name}; {remedy}")))
}

pub async fn set_mode(cx: &Context, session: &str, mode: &str) -> Result<()> {
    let run = async |name: &str, input: &str| match run_command(cx, session, &format!("/{name} {input}"), Vec::new())
        .await?
    {
        true => Ok(()),
        false => Err(Error::new("UNAVAILABLE", format!("no plugin offers /{name}; enable its row to change the mode"))),
    };
    if mode == PLAN {
        return run(PLAN, "").await;
    }
    // Plan mode ends last, so that no call runs under the permission that the user is leaving.
    if !mode.is_empty() {
        run("permission", mode).await?;
    }
    match PlanModeEvent::latest(cx, session).await? {
        Some(PlanModeEvent { active: true }) => run(PLAN, "off").await,
        _ => Ok(()),
    }
}
