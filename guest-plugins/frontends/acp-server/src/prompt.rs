//! Implements `session/prompt`.

use crate::session::Session;
use crate::{modes, updates};
use dsh_agent_control::images;
use dsh_jsonrpc::message::{INVALID_REQUEST, invalid_params};
use dsh_sdk::agent::agents;
use dsh_sdk::commands::commands;
use dsh_sdk::llm::{Block, Message, Role, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{InboxQueue, TurnEndReason};
use dsh_sdk::{Canceller, available};
use serde_json::{Value, json};

#[derive(Deserialize)]
pub struct Prompt {
    prompt: Vec<Part>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part {
    Text { text: String },
    Image { data: String },
    ResourceLink { name: String, uri: String },
    Resource { resource: Resource },
}

#[derive(Deserialize)]
struct Resource {
    uri: String,
    /// `None` for a binary resource.
    text: Option<String>,
}

pub async fn run(session: &Session, Prompt { prompt }: Prompt) -> Result<Value> {
    if session.prompt.borrow().is_some() {
        return Err(Error::new(INVALID_REQUEST, "the session is busy with a prompt; cancel that, or wait for it"));
    }
    if prompt.is_empty() {
        return Err(invalid_params("the prompt is empty"));
    }
    let cx = session.prompt.borrow_mut().insert(Canceller::new(&session.cx)).context();
    session.refresh_tool_kinds().await;
    let answered = answer(&cx, session, prompt).await;
    session.prompt.take();
    let reason = match answered {
        _ if cx.is_cancelled() => "cancelled",
        Ok(Some(TurnEndReason::Error(failure))) => return Err(Error::new(&failure.code, failure.message)),
        Ok(Some(TurnEndReason::Aborted(_))) => "cancelled",
        Ok(Some(TurnEndReason::MaxTokens)) => "max_tokens",
        Ok(Some(TurnEndReason::Blocked)) => "refusal",
        Ok(_) => "end_turn",
        Err(error) => return Err(error),
    };
    Ok(json!({"stopReason": reason}))
}

async fn answer(cx: &Context, session: &Session, mut parts: Vec<Part>) -> Result<Option<TurnEndReason>> {
    let (id, mode) = (&session.id, modes::current(session).await?);
    let (_, start) = dsh_agent_control::last_turn_end(cx, id).await?;
    agents::set_held(cx, id.clone(), false).await?;
    match take_command(cx, id, &mut parts).await? {
        Some(line) => {
            let reply = commands::execute_with(cx, id.clone(), line, content(cx, session, parts).await?).await?;
            reply.inspect(|reply| session.update(updates::chunk(updates::REPLY, &reply.text)));
        }
        None => {
            let message = Message::new(Role::User, Source::User, content(cx, session, parts).await?);
            cx.check()?;
            agents::send(cx, id.clone(), message, InboxQueue::NextTurn, true).await?;
        }
    }
    let settled = dsh_agent_control::wait_until_done(cx, id, start).await;
    if cx.is_cancelled() {
        // The cancel may have come before the message reached the inbox, and it leaves background work running.
        dsh_agent_control::stop(&session.cx, id.clone(), false).await?;
        agents::when_idle(&session.cx, id.clone()).await?;
    }
    session.catch_up("turn/end", start).await?;
    modes::announce_change(session, mode).await?;
    settled
}

/// Takes the first text out of `parts` if it is one of the agent's commands.
async fn take_command(cx: &Context, agent: &str, parts: &mut Vec<Part>) -> Result<Option<String>> {
    let text =
        |(at, part): (usize, &Part)| if let Part::Text { text } = part { Some((at, text.clone())) } else { None };
    let Some((at, line)) = parts.iter().enumerate().find_map(text) else { return Ok(None) };
    let Some((name, _)) = dsh_sdk::commands::parse(&line).filter(|_| available(commands::NAME)) else {
        return Ok(None);
    };
    let is_command = commands::all(cx, agent.into()).await?.iter().any(|command| command.name == name);
    Ok(is_command.then(|| parts.remove(at)).map(|_| line))
}

async fn content(cx: &Context, session: &Session, parts: Vec<Part>) -> Result<Vec<Block>> {
    let mut content = Vec::new();
    for part in parts {
        content.push(match part {
            Part::Text { text } => Block::Text(text),
            Part::Image { data } => images::store(cx, &session.model(), None, &data).await?,
            Part::ResourceLink { name, uri } => Block::Text(format!("[{name}]({uri})")),
            Part::Resource { resource: Resource { uri, text: None } } => Block::Text(format!("<{uri}>")),
            Part::Resource { resource: Resource { uri, text: Some(text) } } => {
                Block::Text(format!("\n<attached uri={uri:?}>\n{text}\n</attached>\n"))
            }
        });
    }
    Ok(content)
}
