//! Children that work in the background, and are loaded again for each later message.

use crate::child::Child;
use crate::descriptor::Mode;
use crate::providers::Providers;
use crate::stored::Stored;
use crate::tree::{self, Family, Tree};
use crate::{Subagents, listing, notice};
use dsh_sdk::agent::agents;
use dsh_sdk::llm::{Content, Message, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{CancelCause, InboxQueue, archive};
use dsh_sdk::subagent::{self as api, Request};
use dsh_sdk::{available, debug, task};
use std::rc::Rc;

impl api::continuable::Guest for Subagents {
    async fn start(cx: &Context, provider: String, mut request: Request) -> Result<String> {
        let provider = Providers::get().choose(cx, &provider, &request, Mode::Continuable)?;
        require_archive()?;
        let prompt = notice::message(Source::User, std::mem::take(&mut request.prompt));
        let child = Child::create(cx, &provider.info, request, Mode::Continuable).await?;
        let id = child.seat.id.clone();
        launch(child, prompt).await.map(|()| id)
    }

    async fn send(cx: &Context, parent: String, child: String, content: Vec<Content>) -> Result<String> {
        let family = Tree::get().family(cx, &parent).await?;
        let message = notice::message(notice::relay("coordinator", &parent), content);
        let id = message.id.clone();
        let _door = family.door.lock().await;
        while let Some(member) = Tree::get().member(&child) {
            check_sender(&parent, &child, Some(&member.family.parent), member.descriptor.mode)?;
            if !member.is_leaving.get() {
                return agents::send(cx, child, message, InboxQueue::NextTurn, true).await.map(|()| id);
            }
            member.family.news().await;
        }
        launch(load(cx, &family, child).await?, message).await.map(|()| id)
    }

    async fn interrupt(cx: &Context, ancestor: String, child: String) -> Result<()> {
        let member = Tree::get().member(&child);
        if ancestor == child || member.as_ref().is_some_and(|member| !member.descends_from(&ancestor)) {
            return Err(Error::new("UNAUTHORIZED", format!("{child} is not one of your subagents, or of theirs")));
        }
        if member.is_none() {
            return Ok(());
        }
        match agents::cancel(cx, child, CancelCause::Parent, true).await {
            Err(error) if error.is("AGENT_NOT_FOUND") => Ok(()),
            cancelled => cancelled,
        }
    }

    async fn report(_: &Context, child: String, content: Vec<Content>, wake: bool) -> Result<String> {
        let member = Tree::get().member(&child).filter(|member| member.descriptor.mode == Mode::Continuable);
        let member = member.ok_or_else(|| Error::new("UNAUTHORIZED", "only a background subagent can report"))?;
        let message = notice::report(&member, content);
        let id = message.id.clone();
        deliver(&member.family, message, wake).await.map(|()| id)
    }

    async fn children(cx: &Context, parent: String, descendants: bool) -> Result<Vec<api::Child>> {
        require_archive()?;
        listing::list(cx, &parent, descendants).await
    }
}

fn require_archive() -> Result<()> {
    let message = "background subagents need stored sessions; enable the row session-persistence-jsonl, or wait \
                   for the subagent with run_in_background: false";
    if available(archive::NAME) { Ok(()) } else { Err(Error::new("PERSISTENCE_UNAVAILABLE", message)) }
}

fn check_sender(sender: &str, child: &str, parent: Option<&str>, mode: Mode) -> Result<()> {
    if parent != Some(sender) {
        return Err(Error::new("UNAUTHORIZED", format!("{child} is not a subagent that you started")));
    }
    if mode == Mode::OneShot {
        return Err(Error::new("NOT_RESUMABLE", format!("subagent {child} takes no messages; start a new one")));
    }
    Ok(())
}

async fn load(cx: &Context, family: &Rc<Family>, child: String) -> Result<Child> {
    require_archive()?;
    let not_resumable = |error: Error| match error.code.as_str() {
        "DRAINING" | "CANCELLED" | "TOO_MANY_SUBAGENTS" => error,
        // Its message would name other sessions.
        "SESSION_NOT_FOUND" => Error::new("NOT_RESUMABLE", format!("there is no subagent {child}; see list_agents")),
        _ => Error::new("NOT_RESUMABLE", format!("subagent {child} can't be continued: {error}")),
    };
    let stored = Stored::read(cx, &child).await.map_err(not_resumable)?;
    let parent = stored.header().parent_session.as_deref().filter(|_| stored.header().origin.is_some());
    check_sender(&family.parent, &child, parent, Mode::Continuable)?;
    let descriptor = stored.descriptor().map_err(not_resumable)?;
    check_sender(&family.parent, &child, parent, descriptor.mode)?;
    drop(stored);
    Child::resume(cx, family, child.clone(), descriptor).await.map_err(not_resumable)
}

async fn launch(child: Child, message: Message) -> Result<()> {
    let child = child.begin(message).await?;
    task::spawn(async move {
        let closed = child.supervise().await;
        let seat = &closed.child.seat;
        if let Err(error) = deliver(&seat.family, notice::settled(seat, &closed.outcome, closed.unread), true).await {
            debug!("subagent {} has nobody to tell of its end: {error}", seat.id);
        }
        closed.leave().await;
    });
    Ok(())
}

/// A busy parent gets it at its next step. One that is closing is not woken, and finds it after a resume.
async fn deliver(family: &Family, message: Message, wake: bool) -> Result<()> {
    let wake = wake && !family.is_closing();
    let sent = agents::send(&family.cx, family.parent.clone(), message, InboxQueue::NextStep, wake).await;
    family.announce();
    sent.map_err(|error| if error.is("AGENT_NOT_FOUND") { tree::parent_unavailable(&family.parent) } else { error })
}
