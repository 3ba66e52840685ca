//! Children that answer once.

use crate::child::{self, Child};
use crate::descriptor::{Descriptor, Mode};
use crate::providers::Providers;
use crate::tree::{LiveChild, LiveGuard, Tree};
use crate::{Subagents, notice, outcome, permissions};
use dsh_sdk::llm::Source;
use dsh_sdk::prelude::*;
use dsh_sdk::session::log;
use dsh_sdk::subagent::{self as api, Outcome, ProviderInfo, Request, RunEnd, Started, run, subagents};
use dsh_sdk::{Canceller, task, text, uuid};
use futures::FutureExt;
use futures::future::{LocalBoxFuture, Shared};
use std::rc::Rc;

/// The state behind a `run` callback.
struct Run {
    live_child: Rc<LiveChild>,
    outcome: Shared<LocalBoxFuture<'static, Outcome>>,
}

impl Drop for Run {
    fn drop(&mut self) {
        self.live_child.stop.cancel();
    }
}

impl Run {
    /// The work runs in its own task, so that the child is closed whatever happens to the caller.
    fn start(
        cx: &Context,
        live_child: Rc<LiveChild>,
        work: impl Future<Output = Outcome> + 'static,
    ) -> Result<Callback> {
        let (sender, receiver) = futures::channel::oneshot::channel();
        let (caller, stopped) = (cx.clone(), live_child.clone());
        task::spawn(async move { _ = sender.send(with_cancellation(&caller, &stopped.stop, work).await) });
        let outcome = receiver.map(|sent| sent.expect("the task always answers")).boxed_local().shared();
        Callback::new(cx, run::NAME, Self { live_child, outcome })
    }
}

/// Runs `work` to its end, and cancels `stop` if `cx` is cancelled meanwhile.
async fn with_cancellation<T>(cx: &Context, stop: &Canceller, work: impl Future<Output = T>) -> T {
    let relay = async {
        cx.cancelled().await;
        stop.cancel();
        std::future::pending().await
    };
    task::race(work, relay).await
}

impl subagents::Guest for Subagents {
    async fn providers(cx: &Context) -> Result<Vec<ProviderInfo>> {
        Ok(Providers::get().visible(cx).into_iter().map(|provider| provider.info).collect())
    }

    async fn start(cx: &Context, provider: String, mut request: Request) -> Result<Started> {
        let provider = Providers::get().choose(cx, &provider, &request, Mode::OneShot)?;
        if let Some(handle) = provider.handle {
            let group = Tree::get().group(cx, &request.parent).await?;
            let guard =
                Tree::get().register(&group, uuid(), Descriptor::new(Mode::OneShot, &provider.info.name, &request))?;
            return start_external(cx, guard, handle, request).await;
        }
        let prompt = notice::message(Source::User, std::mem::take(&mut request.prompt));
        let child = Child::create(cx, &provider.info, request, Mode::OneShot).await?.begin(prompt).await?;
        let (id, live_child) = (child.guard.id.clone(), child.guard.live_child());
        Ok(Started { id, run: Run::start(cx, live_child, async move { child.supervise().await.finish().await })? })
    }
}

async fn start_external(cx: &Context, guard: LiveGuard, provider: Callback, request: Request) -> Result<Started> {
    let parent = log::header_of(cx, request.parent.clone()).await?;
    permissions::check_depth(&guard.group, &parent, request.max_depth)?;
    let confined = Canceller::new(&permissions::inherit(cx, &guard.group).await?);
    let (scoped, stop) = (confined.context(), guard.stop.context());
    let starting = with_cancellation(&stop, &confined, api::provider::start(&provider, &scoped, request, parent.cwd));
    let started = with_cancellation(cx, &guard.stop, starting).await?;
    let (id, run) = (started.id.clone(), child::run_info(&guard, started.id.clone(), false));
    api::start::dispatch(&guard.group.cx, None, || run.clone()).await?;
    let live_child = guard.live_child();
    let work = async move {
        let finished = with_cancellation(&stop, &confined, started.finish(&scoped)).await;
        let mut outcome = finished.unwrap_or_else(|error| outcome::failed(&error));
        outcome.diagnostic = outcome.diagnostic.map(|why| text::head(&why, outcome::MAX_DIAGNOSTIC_BYTES).into());
        _ = api::end::dispatch(&guard.group.cx.detach(), None, || RunEnd { run, outcome: outcome.clone() }).await;
        drop(guard);
        outcome
    };
    Ok(Started { id, run: Run::start(cx, live_child, work)? })
}

impl run::Guest for Subagents {
    async fn finish(via: &Callback, cx: &Context) -> Result<Outcome> {
        let run = via.target::<Run>()?;
        Ok(with_cancellation(cx, &run.live_child.stop, run.outcome.clone()).await)
    }
}
