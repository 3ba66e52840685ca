//! Children that work in the background, and are loaded again for each later message.

use crate::child::Child;
use crate::descriptor::Mode;
use crate::providers::Providers;
use crate::stored::StoredChild;
use crate::tree::{self, ChildGroup, Tree};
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
        let id = child.guard.id.clone();
        launch(child, prompt).await.map(|()| id)
    }

    async fn send(cx: &Context, parent: String, child: String, content: Vec<Content>) -> Result<String> {
        let group = Tree::get().group(cx, &parent).await?;
        let message = notice::message(notice::relay("coordinator", &parent), content);
        let id = message.id.clone();
        let _lock = group.message_lock.lock().await;
        while let Some(live_child) = Tree::get().live_child(&child) {
            check_sender(&parent, &child, Some(&live_child.group.parent), live_child.descriptor.mode)?;
            if !live_child.is_closing.get() {
                return agents::send(cx, child, message, InboxQueue::NextTurn, true).await.map(|()| id);
            }
            live_child.group.wait_for_change().await;
        }
        launch(load(cx, &group, child).await?, message).await.map(|()| id)
    }

    async fn interrupt(cx: &Context, ancestor: String, child: String) -> Result<()> {
        let live_child = Tree::get().live_child(&child);
        if ancestor == child || live_child.as_ref().is_some_and(|live_child| !live_child.descends_from(&ancestor)) {
            return Err(Error::new("UNAUTHORIZED", format!("{child} is not one of your subagents, or of theirs")));
        }
        if live_child.is_none() {
            return Ok(());
        }
        match agents::cancel(cx, child, CancelCause::Parent, true).await {
            Err(error) if error.is("AGENT_NOT_FOUND") => Ok(()),
            cancelled => cancelled,
        }
    }

    async fn report(_: &Context, child: String, content: Vec<Content>, wake: bool) -> Result<String> {
        let live_child =
            Tree::get().live_child(&child).filter(|live_child| live_child.descriptor.mode == Mode::Continuable);
        let live_child =
            live_child.ok_or_else(|| Error::new("UNAUTHORIZED", "only a background subagent can report"))?;
        let message = notice::report(&live_child, content);
        let id = message.id.clone();
        deliver(&live_child.group, message, wake).await.map(|()| id)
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

async fn load(cx: &Context, group: &Rc<ChildGroup>, child: String) -> Result<Child> {
    require_archive()?;
    let not_resumable = |error: Error| match error.code.as_str() {
        "DRAINING" | "CANCELLED" | "TOO_MANY_SUBAGENTS" => error,
        // The original message is replaced, because it would name other sessions.
        "SESSION_NOT_FOUND" => Error::new("NOT_RESUMABLE", format!("there is no subagent {child}; see list_agents")),
        _ => Error::new("NOT_RESUMABLE", format!("subagent {child} can't be continued: {error}")),
    };
    let stored = StoredChild::read(cx, &child).await.map_err(not_resumable)?;
    let parent = stored.header().parent_agent();
    check_sender(&group.parent, &child, parent, Mode::Continuable)?;
    let descriptor = stored.descriptor().map_err(not_resumable)?;
    check_sender(&group.parent, &child, parent, descriptor.mode)?;
    drop(stored);
    Child::resume(cx, group, child.clone(), descriptor).await.map_err(not_resumable)
}

async fn launch(child: Child, message: Message) -> Result<()> {
    let child = child.begin(message).await?;
    task::spawn(async move {
        let closed = child.supervise().await;
        let guard = &closed.child.guard;
        // A subagent that waits for this one must go on, or it would never report to its own parent.
        let wake = !guard.is_stopped_by_user.get() || Tree::get().live_child(&guard.group.parent).is_some();
        if let Err(error) = deliver(&guard.group, notice::settled(guard, &closed.outcome, closed.unread), wake).await {
            debug!("subagent {} has nobody to tell of its end: {error}", guard.id);
        }
        closed.finish().await;
    });
    Ok(())
}

/// Sends a message to the parent. A busy parent reads it at its next step. A closing parent is not woken, and reads it
/// after a resume.
async fn deliver(group: &ChildGroup, message: Message, wake: bool) -> Result<()> {
    let message = notice::within_budget(&group.cx, &group.parent, message).await;
    let wake = wake && !group.is_closing();
    let sent = agents::send(&group.cx, group.parent.clone(), message, InboxQueue::NextStep, wake).await;
    group.notify_change();
    sent.map_err(|error| if error.is("AGENT_NOT_FOUND") { tree::parent_unavailable(&group.parent) } else { error })
}
