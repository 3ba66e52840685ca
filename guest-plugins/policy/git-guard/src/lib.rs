//! Has the host check git repositories after each call and each turn, and says what it took back. The user is told at
//! once, and the model in the result of its next call.

mod notice;

use dsh_sdk::agent::{self, Activity};
use dsh_sdk::host::repositories::{self, TakenBack};
use dsh_sdk::llm::Content;
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{self, Call, Outcome};
use dsh_sdk::{Effect, ListenOptions, Next, PerAgent, text, warn};
use std::cell::{Cell, RefCell};
use std::path::Path;

struct GitGuard {
    cx: Context,
    /// The workspace of each agent that has made a call.
    workspaces: PerAgent<String>,
    /// What no model has been told, each with the folder that it concerns.
    untold: RefCell<Vec<(String, TakenBack)>>,
    /// Hears the calls that only read, while there is something to tell.
    teller: Cell<Option<Effect>>,
}
impl State for GitGuard {}
export!(GitGuard: tools::execute, agent::turn_stopping, agent::status, agent::disposed);

impl Plugin for GitGuard {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let (workspaces, untold, teller) = Default::default();
        let this = Self { cx: cx.clone(), workspaces, untold, teller }.install();
        for change in repositories::recover(&cx).await? {
            warn!("{}", notice::after_a_kill(&change));
            let work_tree = change.path.split("/.git/").next().unwrap_or_default().into();
            this.add_untold(work_tree, change)?;
        }
        tools::execute::listen_with(&cx, ListenOptions::unless("read-only"), around_call)?;
        let once_used = || ListenOptions::default().once_used();
        agent::turn_stopping::listen_with(&cx, once_used(), async move |cx, turn| {
            this.check_after_turn(cx, &turn.agent).await
        })?;
        // A turn that fails or is aborted has no `turn-stopping`.
        agent::status::listen_with(&cx, once_used(), async move |cx, change| match change.status {
            Activity::Idle => this.check_after_turn(cx, &change.agent).await,
            Activity::Running => Ok(()),
        })?;
        this.workspaces.forget_disposed_agents(&cx)
    }
}

async fn around_call(cx: &Context, call: Call, next: Next<'_, Call, Outcome>) -> Result<Outcome> {
    let Some(workspace) = cx.confinement().and_then(|confinement| confinement.roots.into_iter().next()) else {
        return next.run(cx, call).await;
    };
    let this = GitGuard::get();
    if let Some(agent) = &call.agent {
        this.workspaces.insert(agent, workspace.clone());
    }
    let (is_nested, only_reads) = (call.parent_id.is_some(), only_reads(&call));
    let mut outcome = next.run(cx, call).await?;
    if !only_reads {
        this.check(cx, &workspace).await?;
    }
    // The result of a nested call goes to a program, so the call that ran the program carries the notice.
    if let Some(notice) = notice::for_model(&if is_nested { Vec::new() } else { this.take_untold(&workspace) }) {
        match outcome.content.last_mut() {
            Some(Content::Text(last)) => text::add_line(last, &notice),
            _ => outcome.content.push(Content::Text(notice)),
        }
    }
    Ok(outcome)
}

async fn around_read(cx: &Context, call: Call, next: Next<'_, Call, Outcome>) -> Result<Outcome> {
    if only_reads(&call) { around_call(cx, call, next).await } else { next.run(cx, call).await }
}

fn only_reads(call: &Call) -> bool {
    call.traits.as_ref().is_some_and(|traits| traits.read_only)
}

impl GitGuard {
    fn add_untold(&self, folder: String, change: TakenBack) -> Result<()> {
        self.untold.borrow_mut().push((folder, change));
        let teller = self.teller.take().map_or_else(|| tools::execute::listen(&self.cx, around_read), Ok)?;
        self.teller.set(Some(teller));
        Ok(())
    }

    async fn check(&self, cx: &Context, workspace: &str) -> Result<()> {
        // A command that was cancelled may have changed something too.
        for change in repositories::check(&cx.detach(), workspace.into()).await? {
            warn!("{}", notice::for_user(&change));
            self.add_untold(workspace.into(), change)?;
        }
        Ok(())
    }

    async fn check_after_turn(&self, cx: &Context, agent: &str) -> Result<()> {
        match self.workspaces.get(agent) {
            Some(workspace) => self.check(cx, &workspace).await,
            None => Ok(()),
        }
    }

    fn take_untold(&self, workspace: &str) -> Vec<TakenBack> {
        let concerns =
            |folder: &str| Path::new(folder).starts_with(workspace) || Path::new(workspace).starts_with(folder);
        let mut untold = self.untold.borrow_mut();
        let taken = untold.extract_if(.., |(folder, _)| concerns(folder)).map(|(_, change)| change).collect();
        if untold.is_empty() {
            self.teller.take().into_iter().for_each(Effect::dispose);
        }
        taken
    }
}
