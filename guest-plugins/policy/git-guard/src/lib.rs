//! Has the host check git repositories after each call and each turn, and says what it took back. The user is told at
//! once, and the model in the result of its next call.

mod notice;

use dsh_sdk::agent::{self, Activity};
use dsh_sdk::host::repositories::{self, TakenBack};
use dsh_sdk::llm::Content;
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{self, Call, Outcome};
use dsh_sdk::{Next, PerAgent, text, warn};
use std::cell::RefCell;
use std::path::Path;

#[derive(Default)]
struct GitGuard {
    /// The workspace of each agent that has made a call.
    workspaces: PerAgent<String>,
    /// What no model has been told, each with the folder that it concerns.
    untold: RefCell<Vec<(String, TakenBack)>>,
}
impl State for GitGuard {}
export!(GitGuard: tools::execute, agent::turn_stopping, agent::status, agent::disposed);

impl Plugin for GitGuard {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let this = Self::default().install();
        for change in repositories::recover(&cx).await? {
            warn!("{}", notice::after_a_kill(&change));
            let work_tree = change.path.split("/.git/").next().unwrap_or_default().into();
            this.untold.borrow_mut().push((work_tree, change));
        }
        tools::execute::listen(&cx, around_call)?;
        agent::turn_stopping::listen(&cx, async move |cx, turn| this.check_after_turn(cx, &turn.agent).await)?;
        // A turn that fails or is aborted has no `turn-stopping`.
        agent::status::listen(&cx, async move |cx, change| match change.status {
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
    let (is_nested, only_reads) =
        (call.parent_id.is_some(), call.traits.as_ref().is_some_and(|traits| traits.read_only));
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

impl GitGuard {
    async fn check(&self, cx: &Context, workspace: &str) -> Result<()> {
        // A command that was cancelled may have changed something too.
        for change in repositories::check(&cx.detach(), workspace.into()).await? {
            warn!("{}", notice::for_user(&change));
            self.untold.borrow_mut().push((workspace.into(), change));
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
        self.untold.borrow_mut().extract_if(.., |(folder, _)| concerns(folder)).map(|(_, change)| change).collect()
    }
}
