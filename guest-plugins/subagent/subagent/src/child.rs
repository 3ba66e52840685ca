//! A child that is an agent of this process: opening it, waiting until it is done, and closing it.

use crate::descriptor::{self, Descriptor, Mode};
use crate::tree::{Family, Member, Seat, Tree};
use crate::{authority, ledger, outcome};
use dsh_sdk::agent::revival::{self, ForkPoint};
use dsh_sdk::agent::{Activity, AgentInfo, agents};
use dsh_sdk::llm::{CallConfig, Message};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, CancelCause, EventData, Header, InboxQueue, log};
use dsh_sdk::structured_output::structured_output;
use dsh_sdk::subagent::{self as api, ModelOptions, Outcome, ProviderInfo, Request, RunEnd, RunInfo, StopReason};
use dsh_sdk::{Canceller, Scope, background, text, uuid, warn};
use futures::future::{Either, select};
use std::pin::pin;
use std::rc::Rc;

pub struct Child {
    pub seat: Seat,
    run: RunInfo,
    /// The agent's own.
    cx: Context,
    /// Lies between the parent's scope and the agent's.
    _scope: Scope,
    /// The seq at which this run begins in the child's log.
    start: u64,
    has_schema: bool,
}

/// A child whose agent is disposed of. It counts as live until its parent has been told.
pub struct Closed {
    pub child: Child,
    pub outcome: Outcome,
    /// How many messages it leaves in its queue.
    pub unread: usize,
}

impl Child {
    /// All that can be refused is refused before the agent exists.
    pub async fn create(cx: &Context, provider: &ProviderInfo, request: Request, mode: Mode) -> Result<Self> {
        let family = Tree::get().family(cx, &request.parent).await?;
        let parent = family.parent_info().await?;
        authority::check_depth(&family, &parent.header, request.max_depth)?;
        if let Some(schema) = &request.output_schema {
            structured_output::check(cx, schema.clone()).await?;
        }
        let seat = Tree::get().admit(&family, uuid(), Descriptor::new(mode, &provider.name, &request))?;
        let scope = prepare_scope(cx, &seat, request.tool_filter).await?;
        let header = Header {
            parent_session: Some(request.parent.clone()),
            origin: Some("subagent".into()),
            delegation_depth: parent.header.delegation_depth.saturating_add(1),
            ..Header::new(&seat.id, parent.header.cwd)
        };
        let config = choose_model(parent.config, request.model);
        let logged = EventData::other(descriptor::EVENT, &seat.descriptor.logged(&config))?;
        let (info, within) = (AgentInfo { header, config, extra: None }, scope.context());
        let owner = Callback::lifetime(&within)?;
        match provider.inherits_context {
            true => _ = revival::fork(&within, request.parent, ForkPoint::LastEndedTurn, info, owner).await?,
            false => agents::create(&within, info, None, owner).await?,
        }
        session::append(&within, &seat.id, logged).await?;
        if let Some(schema) = request.output_schema.clone() {
            structured_output::require(&within, seat.id.clone(), schema).await?;
        }
        let child = Self::open(seat, scope, true).await?;
        Ok(Self { has_schema: request.output_schema.is_some(), ..child })
    }

    /// Loads a stored child, under the authority that its parent has now.
    pub async fn resume(cx: &Context, family: &Rc<Family>, id: String, descriptor: Descriptor) -> Result<Self> {
        let config = choose_model(family.parent_info().await?.config, Some(descriptor.model()));
        let filter = match descriptor.tool_filter() {
            Some(filter) => Some(authority::without_unknown_tools(&family.cx, filter).await?),
            None => None,
        };
        let seat = Tree::get().admit(family, id, descriptor)?;
        let scope = prepare_scope(cx, &seat, filter).await?;
        let within = scope.context();
        for notice in revival::resume(&within, seat.id.clone(), config, Callback::lifetime(&within)?).await?.notices {
            if notice.code != "INTERRUPTED_TURN" {
                warn!("subagent {}: {}", seat.id, text::harmless(&notice.message));
            }
        }
        Self::open(seat, scope, false).await
    }

    /// If this fails, dropping the scope disposes of the agent.
    async fn open(seat: Seat, scope: Scope, is_new: bool) -> Result<Self> {
        let cx = agents::context_of(&scope.context(), seat.id.clone()).await?;
        let start = authority::pin(&cx, &seat.id, is_new).await?;
        ledger::note_start(&seat, start).await?;
        let run = run_info(&seat, seat.id.clone(), true);
        api::start::dispatch(&seat.family.cx, None, || run.clone()).await?;
        Ok(Self { seat, run, cx, _scope: scope, start, has_schema: false })
    }

    /// Gives the child its first message. If that fails, the child is closed.
    pub async fn begin(self, message: Message) -> Result<Self> {
        let Err(error) = agents::send(&self.cx, self.id(), message, InboxQueue::NextTurn, true).await else {
            return Ok(self);
        };
        self.close(Err(error.clone())).await.leave().await;
        Err(error)
    }

    fn id(&self) -> String {
        self.seat.id.clone()
    }

    /// Lets the child work until it has no more to do, or until it is stopped.
    pub async fn supervise(self) -> Closed {
        let settled = {
            let (waiting, stop) = (Canceller::new(&self.cx), self.seat.stop.context());
            match select(pin!(self.until_done(waiting.context())), pin!(stop.cancelled())).await {
                Either::Left((settled, _)) => settled,
                Either::Right(((), settling)) => {
                    waiting.cancel();
                    settling.await
                }
            }
        };
        self.close(settled).await
    }

    /// A child is done when it is idle and no work under it can wake it, as with the root of a headless run.
    async fn until_done(&self, cx: Context) -> Result<()> {
        let last_turn = async || Ok::<_, Error>(log::latest(&cx, self.id(), "turn/start".into()).await?.map(|e| e.seq));
        loop {
            cx.check()?;
            let turn = last_turn().await?;
            if agents::status(&cx, self.id()).await? == Activity::Running {
                agents::when_idle(&cx, self.id()).await?;
            } else if background::pending::dispatch(&cx, None, || self.id()).await?.is_none() {
                let _door = cx.until_cancelled(self.seat.family.door.lock()).await?;
                if agents::status(&cx, self.id()).await? == Activity::Idle && last_turn().await? == turn {
                    self.seat.is_leaving.set(true);
                    // A failure of the loop itself shows only here.
                    return agents::when_idle(&cx, self.id()).await;
                }
            }
        }
    }

    /// Cancels from the top down, and disposes from the bottom up.
    async fn close(self, settled: Result<()>) -> Closed {
        self.seat.is_leaving.set(true);
        let cx = &self.cx.detach();
        let abort = async || _ = agents::cancel(cx, self.id(), CancelCause::Parent, true).await;
        abort().await;
        if let Err(error) = background::ending::dispatch(cx, None, || self.id()).await {
            warn!("ending the work under subagent {}: {error}", self.id());
        }
        // Something that ended just before it was told to may have woken the child.
        abort().await;
        _ = agents::when_idle(cx, self.id()).await;
        let mut outcome = outcome::of_live(cx, &self.id(), self.start, settled).await;
        if self.has_schema && outcome.stop_reason == StopReason::Completed {
            outcome = outcome::with_value(outcome, structured_output::take(cx, self.id()).await);
        }
        let unread = match outcome.stop_reason {
            StopReason::Completed => 0,
            _ => outcome::unread_messages(cx, &self.id()).await.unwrap_or(0),
        };
        if let Err(error) = agents::dispose(cx, self.id()).await {
            warn!("closing subagent {}: {error}", self.id());
        }
        Closed { child: self, outcome, unread }
    }
}

impl Closed {
    pub async fn leave(self) -> Outcome {
        let Self { child: Child { seat, run, .. }, outcome, .. } = self;
        let (cx, parent) = (seat.family.cx.detach(), &seat.family.parent);
        // Fails only if the parent is gone, and then a resume of it finds the child's log.
        _ = ledger::note_end(&cx, parent, &seat.id, outcome.stop_reason).await;
        _ = api::end::dispatch(&cx, None, || RunEnd { run, outcome: outcome.clone() }).await;
        outcome
    }
}

async fn prepare_scope(cx: &Context, seat: &Seat, filter: Option<dsh_sdk::tools::Filter>) -> Result<Scope> {
    let scope = Scope::new(&authority::inherit(cx, &seat.family).await?);
    let within = scope.context();
    authority::furnish(&within, &seat.descriptor, filter).await?;
    api::setup::dispatch(&within, Some(seat.descriptor.mode.name()), || seat.id.clone()).await?;
    if cx.is_cancelled() {
        return Err(Error::new("CANCELLED", "the call was cancelled before the subagent began"));
    }
    Ok(scope)
}

pub fn run_info(member: &Member, child: String, local: bool) -> RunInfo {
    let (provider, label) = (member.descriptor.provider.clone(), member.descriptor.label.clone());
    RunInfo { run_id: uuid(), provider, child, parent: member.family.parent.clone(), label, local, extra: None }
}

fn choose_model(parents: CallConfig, options: Option<ModelOptions>) -> CallConfig {
    let Some(ModelOptions { provider, model, max_tokens, .. }) = options else { return parents };
    let model = model.unwrap_or_else(|| parents.model.clone());
    let config = match provider {
        // The parent's settings may mean nothing to another provider.
        Some(provider) if provider != parents.provider => CallConfig::new(provider, model),
        _ => CallConfig { model, ..parents },
    };
    CallConfig { max_tokens: max_tokens.or(config.max_tokens), ..config }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_inherited_only_within_one_provider() {
        let parents = CallConfig { reasoning_effort: Some("high".into()), ..CallConfig::new("p", "big") };
        let chosen = |provider: &str| {
            let (provider, model) = (Some(provider.into()), Some("small".into()));
            choose_model(parents.clone(), Some(ModelOptions { provider, model, max_tokens: Some(9), extra: None }))
        };
        assert_eq!(chosen("p"), CallConfig { model: "small".into(), max_tokens: Some(9), ..parents.clone() });
        assert_eq!(chosen("q"), CallConfig { max_tokens: Some(9), ..CallConfig::new("q", "small") });
    }
}
