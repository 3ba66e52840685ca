//! Children that answer once.

use crate::child::{self, Child};
use crate::descriptor::{Descriptor, Mode};
use crate::providers::Providers;
use crate::tree::{Member, Seat, Tree};
use crate::{Subagents, authority, notice, outcome};
use dsh_sdk::llm::Source;
use dsh_sdk::prelude::*;
use dsh_sdk::session::log;
use dsh_sdk::subagent::{self as api, Outcome, ProviderInfo, Request, RunEnd, Started, run, subagents};
use dsh_sdk::{Canceller, task, text, uuid};
use futures::FutureExt;
use futures::future::{LocalBoxFuture, Shared};
use std::rc::Rc;

/// What a `run` callback stands for.
struct Run {
    member: Rc<Member>,
    outcome: Shared<LocalBoxFuture<'static, Outcome>>,
}

impl Drop for Run {
    fn drop(&mut self) {
        self.member.stop.cancel();
    }
}

impl Run {
    /// The work goes on in a task of its own, so the child is closed whatever becomes of the caller.
    fn start(cx: &Context, member: Rc<Member>, work: impl Future<Output = Outcome> + 'static) -> Result<Callback> {
        let (sender, receiver) = futures::channel::oneshot::channel();
        let (caller, stopped) = (cx.clone(), member.clone());
        task::spawn(async move { _ = sender.send(stopping_with(&caller, &stopped.stop, work).await) });
        let outcome = receiver.map(|sent| sent.expect("the task always answers")).boxed_local().shared();
        Callback::new(cx, run::NAME, Self { member, outcome })
    }
}

/// Runs `work` to its end, and cancels `stop` if `cx` is cancelled meanwhile.
async fn stopping_with<T>(cx: &Context, stop: &Canceller, work: impl Future<Output = T>) -> T {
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
            let family = Tree::get().family(cx, &request.parent).await?;
            let seat =
                Tree::get().admit(&family, uuid(), Descriptor::new(Mode::OneShot, &provider.info.name, &request))?;
            return start_elsewhere(cx, seat, handle, request).await;
        }
        let prompt = notice::message(Source::User, std::mem::take(&mut request.prompt));
        let child = Child::create(cx, &provider.info, request, Mode::OneShot).await?.begin(prompt).await?;
        let (id, member) = (child.seat.id.clone(), child.seat.member());
        Ok(Started { id, run: Run::start(cx, member, async move { child.supervise().await.leave().await })? })
    }
}

async fn start_elsewhere(cx: &Context, seat: Seat, provider: Callback, request: Request) -> Result<Started> {
    let parent = log::header_of(cx, request.parent.clone()).await?;
    authority::check_depth(&seat.family, &parent, request.max_depth)?;
    let confined = Canceller::new(&authority::inherit(cx, &seat.family).await?);
    let (within, stop) = (confined.context(), seat.stop.context());
    let starting = stopping_with(&stop, &confined, api::provider::start(&provider, &within, request, parent.cwd));
    let started = stopping_with(cx, &seat.stop, starting).await?;
    let (id, run) = (started.id.clone(), child::run_info(&seat, started.id.clone(), false));
    api::start::dispatch(&seat.family.cx, None, || run.clone()).await?;
    let member = seat.member();
    let work = async move {
        let finished = stopping_with(&stop, &confined, started.finish(&within)).await;
        let mut outcome = finished.unwrap_or_else(|error| outcome::failed(&error));
        outcome.diagnostic = outcome.diagnostic.map(|why| text::head(&why, outcome::MAX_DIAGNOSTIC_BYTES).into());
        _ = api::end::dispatch(&seat.family.cx.detach(), None, || RunEnd { run, outcome: outcome.clone() }).await;
        drop(seat);
        outcome
    };
    Ok(Started { id, run: Run::start(cx, member, work)? })
}

impl run::Guest for Subagents {
    async fn finish(via: &Callback, cx: &Context) -> Result<Outcome> {
        let run = via.target::<Run>()?;
        Ok(stopping_with(cx, &run.member.stop, run.outcome.clone()).await)
    }
}
