//! Opens, waits for and closes a child that is an agent in this process.

use crate::descriptor::{self, Descriptor, Mode};
use crate::tree::{ChildGroup, LiveChild, LiveGuard, Tree};
use crate::{outcome, permissions, run_log};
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
    pub guard: LiveGuard,
    run: RunInfo,
    /// The child agent's own context.
    cx: Context,
    /// This scope lies between the parent's scope and the child agent's.
    _scope: Scope,
    /// The seq at which this run begins in the child's log.
    start: u64,
    has_schema: bool,
}

/// A child whose agent has been disposed of. It counts as live until its parent has been notified.
pub struct ClosedChild {
    pub child: Child,
    pub outcome: Outcome,
    /// How many messages are left in the child's queue.
    pub unread: usize,
}

impl Child {
    /// Creates a child. Every check runs before the agent exists.
    pub async fn create(cx: &Context, provider: &ProviderInfo, request: Request, mode: Mode) -> Result<Self> {
        let group = Tree::get().group(cx, &request.parent).await?;
        let parent = group.parent_info().await?;
        permissions::check_depth(&group, &parent.header, request.max_depth)?;
        if let Some(schema) = &request.output_schema {
            structured_output::check(cx, schema.clone()).await?;
        }
        let guard = Tree::get().register(&group, uuid(), Descriptor::new(mode, &provider.name, &request))?;
        let scope = prepare_scope(cx, &guard, request.tool_filter).await?;
        let header = Header::subagent(&guard.id, &parent.header);
        let config = choose_model(parent.config, request.model);
        let logged = EventData::other(descriptor::EVENT, &guard.descriptor.logged(&config))?;
        let (info, scoped) = (AgentInfo { header, config, extra: None }, scope.context());
        let owner = Callback::lifetime(&scoped)?;
        match provider.inherits_context {
            true => _ = revival::fork(&scoped, request.parent, ForkPoint::LastEndedTurn, info, owner).await?,
            false => agents::create(&scoped, info, None, owner).await?,
        }
        session::append(&scoped, &guard.id, logged).await?;
        if let Some(schema) = request.output_schema.clone() {
            structured_output::require(&scoped, guard.id.clone(), schema).await?;
        }
        let child = Self::open(guard, scope, true).await?;
        Ok(Self { has_schema: request.output_schema.is_some(), ..child })
    }

    /// Loads a stored child, with the permissions that its parent has now.
    pub async fn resume(cx: &Context, group: &Rc<ChildGroup>, id: String, descriptor: Descriptor) -> Result<Self> {
        let config = choose_model(group.parent_info().await?.config, Some(descriptor.model()));
        let filter = match descriptor.tool_filter() {
            Some(filter) => Some(permissions::without_unknown_tools(&group.cx, filter).await?),
            None => None,
        };
        let guard = Tree::get().register(group, id, descriptor)?;
        let scope = prepare_scope(cx, &guard, filter).await?;
        let scoped = scope.context();
        for notice in revival::resume(&scoped, guard.id.clone(), config, Callback::lifetime(&scoped)?).await?.notices {
            if notice.code != "INTERRUPTED_TURN" {
                warn!("subagent {}: {}", guard.id, text::escape_controls(&notice.message));
            }
        }
        Self::open(guard, scope, false).await
    }

    /// If this fails, dropping the scope disposes of the agent.
    async fn open(guard: LiveGuard, scope: Scope, is_new: bool) -> Result<Self> {
        let cx = agents::context_of(&scope.context(), guard.id.clone()).await?;
        let start = permissions::log_policies(&cx, &guard.id, is_new).await?;
        run_log::log_start(&guard, start).await?;
        let run = run_info(&guard, guard.id.clone(), true);
        api::start::dispatch(&guard.group.cx, None, || run.clone()).await?;
        Ok(Self { guard, run, cx, _scope: scope, start, has_schema: false })
    }

    /// Gives the child its first message. If that fails, the child is closed.
    pub async fn begin(self, message: Message) -> Result<Self> {
        let Err(error) = agents::send(&self.cx, self.id(), message, InboxQueue::NextTurn, true).await else {
            return Ok(self);
        };
        self.close(Err(error.clone())).await.finish().await;
        Err(error)
    }

    fn id(&self) -> String {
        self.guard.id.clone()
    }

    /// Lets the child work until it has no more to do, or until it is stopped.
    pub async fn supervise(self) -> ClosedChild {
        let settled = {
            let (waiting, stop) = (Canceller::new(&self.cx), self.guard.stop.context());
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
                let _lock = cx.until_cancelled(self.guard.group.message_lock.lock()).await?;
                if agents::status(&cx, self.id()).await? == Activity::Idle && last_turn().await? == turn {
                    self.guard.is_closing.set(true);
                    // Only this call reports a failure of the agent loop itself.
                    return agents::when_idle(&cx, self.id()).await;
                }
            }
        }
    }

    /// Closes the child. Agents are cancelled from the top of the tree down, and disposed of from the bottom up.
    async fn close(self, settled: Result<()>) -> ClosedChild {
        self.guard.is_closing.set(true);
        let cx = &self.cx.detach();
        let is_stopped_by_user = self.guard.is_stopped_by_user.get();
        let cause = if is_stopped_by_user { CancelCause::User } else { CancelCause::Parent };
        let abort = async || _ = agents::cancel(cx, self.id(), cause.clone(), true).await;
        abort().await;
        if let Err(error) = background::ending::dispatch(cx, None, || self.id()).await {
            warn!("ending the work under subagent {}: {error}", self.id());
        }
        // Background work that finished just before it was told to end may have woken the child.
        abort().await;
        _ = agents::when_idle(cx, self.id()).await;
        let mut outcome = outcome::of_live(cx, &self.id(), self.start, settled).await;
        if self.has_schema && outcome.stop_reason == StopReason::Completed {
            outcome = outcome::with_value(outcome, structured_output::take(cx, self.id()).await);
        }
        if is_stopped_by_user {
            outcome.diagnostic = Some("The user stopped it, so don't start it again unless they ask.".into());
        }
        let unread = match outcome.stop_reason {
            StopReason::Completed => 0,
            _ => outcome::unread_messages(cx, &self.id()).await.unwrap_or(0),
        };
        if let Err(error) = agents::dispose(cx, self.id()).await {
            warn!("closing subagent {}: {error}", self.id());
        }
        ClosedChild { child: self, outcome, unread }
    }
}

impl ClosedChild {
    pub async fn finish(self) -> Outcome {
        let Self { child: Child { guard, run, .. }, outcome, .. } = self;
        let (cx, parent) = (guard.group.cx.detach(), &guard.group.parent);
        // This fails only if the parent is gone. In that case, resuming the parent reads the outcome from the child's
        // log.
        _ = run_log::log_end(&cx, parent, &guard.id, outcome.stop_reason).await;
        _ = api::end::dispatch(&cx, None, || RunEnd { run, outcome: outcome.clone() }).await;
        outcome
    }
}

async fn prepare_scope(cx: &Context, guard: &LiveGuard, filter: Option<dsh_sdk::tools::Filter>) -> Result<Scope> {
    let scope = Scope::new(&permissions::inherit(cx, &guard.group).await?);
    let scoped = scope.context();
    permissions::configure_scope(&scoped, &guard.descriptor, filter).await?;
    api::setup::dispatch(&scoped, Some(guard.descriptor.mode.name()), || guard.id.clone()).await?;
    if cx.is_cancelled() {
        return Err(Error::new("CANCELLED", "the call was cancelled before the subagent began"));
    }
    Ok(scope)
}

pub fn run_info(live_child: &LiveChild, child: String, local: bool) -> RunInfo {
    let (provider, label) = (live_child.descriptor.provider.clone(), live_child.descriptor.label.clone());
    RunInfo { run_id: uuid(), provider, child, parent: live_child.group.parent.clone(), label, local, extra: None }
}

fn choose_model(parent_config: CallConfig, options: Option<ModelOptions>) -> CallConfig {
    let Some(ModelOptions { provider, model, max_tokens, .. }) = options else { return parent_config };
    let model = model.unwrap_or_else(|| parent_config.model.clone());
    let config = match provider {
        // The parent's settings may mean nothing to another provider.
        Some(provider) if provider != parent_config.provider => CallConfig::new(provider, model),
        _ => CallConfig { model, ..parent_config },
    };
    CallConfig { max_tokens: max_tokens.or(config.max_tokens), ..config }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_inherited_only_within_one_provider() {
        let parent_config = CallConfig { reasoning_effort: Some("high".into()), ..CallConfig::new("p", "big") };
        let chosen = |provider: &str| {
            let (provider, model) = (Some(provider.into()), Some("small".into()));
            choose_model(
                parent_config.clone(),
                Some(ModelOptions { provider, model, max_tokens: Some(9), extra: None }),
            )
        };
        assert_eq!(chosen("p"), CallConfig { model: "small".into(), max_tokens: Some(9), ..parent_config.clone() });
        assert_eq!(chosen("q"), CallConfig { max_tokens: Some(9), ..CallConfig::new("q", "small") });
    }
}
