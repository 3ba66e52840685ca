//! Approvals that last for a session or a project.

use crate::store::{self, Entry};
use crate::{Decision, UserApproval, ask_and_log, decide};
use dsh_sdk::approval::{Answer, Duration, Permission, Policy, Question, Remembered, permissions, replies};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, log};
use dsh_sdk::task::Signal;
use dsh_sdk::{extra, uuid, warn};
use std::cell::RefCell;

/// The questions whose answers may be remembered.
#[derive(Default)]
pub struct OpenQuestions {
    all: RefCell<Vec<OpenQuestion>>,
    closed: Signal,
}
impl State for OpenQuestions {}

struct OpenQuestion {
    /// Only the listeners that were asked know it. Unlike the question's id, it is not logged.
    ticket: String,
    agent: String,
    permission: Permission,
    duration: Option<Duration>,
}

impl OpenQuestions {
    /// Parallel calls that need the same permission take turns, since the first answer may settle the rest.
    async fn open(&self, cx: &Context, agent: &str, permission: &Permission) -> Result<String> {
        let is_same = |open: &OpenQuestion| open.agent == agent && open.permission == *permission;
        cx.until_cancelled(self.closed.until(|| !self.all.borrow().iter().any(is_same))).await?;
        let (ticket, agent, permission) = (uuid(), agent.into(), permission.clone());
        self.all.borrow_mut().push(OpenQuestion { ticket: ticket.clone(), agent, permission, duration: None });
        Ok(ticket)
    }

    fn duration_of(&self, ticket: &str) -> Option<Duration> {
        self.all.borrow().iter().find(|open| open.ticket == ticket)?.duration
    }

    fn close(&self, ticket: &str) {
        self.all.borrow_mut().retain(|open| open.ticket != ticket);
        self.closed.notify();
    }
}

async fn entries_of(cx: &Context, agent: &str) -> Result<Vec<Entry>> {
    let lineage = session::lineage(cx, agent).await?;
    let sessions = Vec::from_iter(lineage.iter().map(|header| header.id.clone()));
    store::of(lineage[0].cwd.as_deref().unwrap_or_default(), &sessions).await
}

async fn remember(cx: &Context, agent: String, permission: Permission, duration: Duration) -> Result<()> {
    let project = log::header_of(cx, agent.clone()).await?.cwd.unwrap_or_default();
    // Sessions that have no folder are not one project.
    let session = (duration == Duration::Session || project.is_empty()).then_some(agent);
    store::add(&Entry { kind: permission.kind, subject: permission.subject, project, session }).await
}

async fn recall_or_ask(cx: &Context, mut question: Question, permission: Permission, ticket: &str) -> Result<Answer> {
    let agent = question.agent.clone();
    let known = entries_of(cx, &agent).await?.into_iter().find(|entry| entry.permission() == permission);
    extra::set(&mut question.extra, "ticket", ticket);
    let answer = async |policy: Policy, question| {
        if let Some(Entry { session, .. }) = known {
            let duration = Some(if session.is_some() { Duration::Session } else { Duration::Project });
            return Decision { answer: Answer::AllowedOnce, duration, was_remembered: true };
        }
        let answer = decide(cx, policy, question).await;
        let mut duration = OpenQuestions::get().duration_of(ticket).filter(|_| answer == Answer::AllowedOnce);
        if let Some(wanted) = duration
            && let Err(error) = remember(&cx.detach(), agent, permission, wanted).await
        {
            warn!("the approval holds for this call only, since it could not be stored: {error}");
            duration = None;
        }
        Decision { answer, duration, was_remembered: false }
    };
    ask_and_log(cx, question, answer).await
}

impl permissions::Guest for UserApproval {
    async fn request(cx: &Context, question: Question, permission: Permission) -> Result<Answer> {
        let open = OpenQuestions::get();
        let Ok(ticket) = open.open(cx, &question.agent, &permission).await else { return Ok(Answer::Cancelled) };
        let answer = recall_or_ask(cx, question, permission, &ticket).await;
        open.close(&ticket);
        answer
    }

    async fn granted(cx: &Context, agent: String) -> Result<Vec<Permission>> {
        Ok(entries_of(cx, &agent).await?.iter().map(Entry::permission).collect())
    }

    async fn all(_: &Context) -> Result<Vec<Remembered>> {
        Ok(store::all().await?.into_iter().map(Remembered::from).collect())
    }

    async fn forget(_: &Context, id: String) -> Result<()> {
        store::remove(&id).await
    }
}

impl replies::Guest for UserApproval {
    async fn remember(_: &Context, ticket: String, duration: Duration) -> Result<()> {
        let mut all = OpenQuestions::get().all.borrow_mut();
        let open = all.iter_mut().find(|open| open.ticket == ticket);
        open.ok_or_else(|| Error::new("NOT_PENDING", "that has been answered or cancelled"))?.duration = Some(duration);
        Ok(())
    }
}
