//! Compacts automatically: before a step that nears the context window, and after a request that exceeded it.

use crate::config::Config;
use crate::conversation::{Conversation, latest};
use crate::summary::is_too_long;
use crate::{Compactor, cut};
use dsh_sdk::agent::{Recovery, RequestFailure, StepDecision, StepProposal};
use dsh_sdk::compaction::meter;
use dsh_sdk::llm::Message;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{EventData, Position, RequestContext, watched};
use dsh_sdk::{Next, warn};

/// What the triggers remember of one agent.
#[derive(Default)]
pub struct RetryState {
    /// After an attempt, the size at which to try again, so that not every step pays for one that gains nothing.
    retry_at_tokens: u64,
    /// The step that last overflowed, and how often it has.
    overflows: Option<(Position, u32)>,
}

pub async fn before_step(
    cx: &Context,
    step: StepProposal,
    next: Next<'_, StepProposal, StepDecision>,
) -> Result<StepDecision> {
    let compacted = compact_if_near_limit(cx, &step.agent, &step.messages).await;
    if let Err(error) = &compacted {
        cx.check()?;
        warn!("going on without compacting the conversation: {error}");
    }
    let agent = step.agent.clone();
    let decision = next.run(cx, step).await?;
    if let (Ok(true), StepDecision::Enter(messages)) = (compacted, &decision) {
        wait_for_growth(cx, &agent, messages).await?;
    }
    Ok(decision)
}

/// Other plugins send their instructions again after a summary, among `incoming`. If those alone nearly fill the window,
/// the next summary would gain as little, so it waits until the conversation has grown.
async fn wait_for_growth(cx: &Context, agent: &str, incoming: &[Message]) -> Result<()> {
    let Some(conversation) = Conversation::open(cx, agent).await? else { return Ok(()) };
    let total = conversation.size.total + meter::estimate(cx, incoming.into()).await?.iter().sum::<u64>();
    Compactor::retry_state(agent).lock().await.retry_at_tokens = total + conversation.window / 16;
    Ok(())
}

pub async fn after_failure(
    cx: &Context,
    failed: RequestFailure,
    next: Next<'_, RequestFailure, Recovery>,
) -> Result<Recovery> {
    if is_too_long(&failed.failure) {
        match recover(cx, &failed.agent, Some(failed.at)).await {
            Ok(true) => return Ok(Recovery::Retry),
            Ok(false) => {}
            Err(error) => {
                cx.check()?;
                warn!("could not compact the conversation: {error}");
            }
        }
    }
    next.run(cx, failed).await
}

/// `incoming` will join the conversation before the request. Returns whether the history has changed.
pub async fn compact_if_near_limit(cx: &Context, agent: &str, incoming: &[Message]) -> Result<bool> {
    let context = watched::latest(cx, agent, "request/context").await?.map(|event| event.data);
    let Some(EventData::RequestContext(context @ RequestContext { context_window: Some(window), .. })) = context else {
        cx.allow_caching(None);
        return Ok(false);
    };
    if incoming.is_empty() && Compactor::get().headroom.is_left(cx, agent, &context) {
        return Ok(false);
    }
    let incoming: u64 = if incoming.is_empty() { 0 } else { meter::estimate(cx, incoming.into()).await?.iter().sum() };
    let total = meter::measure(cx, agent.into()).await?.total + incoming;
    let policy = Config::get().policy(&context.provider, &context.model);
    // Far from the limit, the size of the reply need not be read from the header.
    let mut threshold = policy.threshold(window, u64::MAX);
    if total >= threshold {
        let Some(EventData::RequestHeader(change)) = latest(cx, agent, "request/header").await? else {
            return Ok(false);
        };
        threshold = policy.threshold(window, change.header.config.max_tokens.unwrap_or(0));
    }
    if total < threshold {
        Compactor::get().headroom.watch(cx, agent, context, threshold).await;
        return Ok(false);
    }
    let retry_state = Compactor::retry_state(agent);
    let mut retry_state = retry_state.lock().await;
    if total < retry_state.retry_at_tokens {
        return Ok(false);
    }

    let Some(mut conversation) = Conversation::open(cx, agent).await? else { return Ok(false) };
    let mut has_changed = conversation.prune().await?;
    retry_state.retry_at_tokens = 0;
    for _ in 0..=policy.compaction_retries {
        let total = conversation.size.total + incoming;
        let cut = cut::keeping_within(&conversation.entries, conversation.retained());
        if total < threshold || !conversation.is_worth_compacting(cut).await? {
            break;
        }
        conversation.compact(0..cut, None).await.inspect_err(|_| retry_state.retry_at_tokens = total + window / 20)?;
        has_changed = true;
    }
    Ok(has_changed)
}

/// Makes room after the request of step `at` was refused. Returns whether the history has changed.
pub async fn recover(cx: &Context, agent: &str, at: Option<Position>) -> Result<bool> {
    let retry_state = Compactor::retry_state(agent);
    let mut retry_state = retry_state.lock().await;
    let Some(mut conversation) = Conversation::open(cx, agent).await? else { return Ok(false) };
    let earlier = retry_state.overflows.filter(|(step, _)| Some(*step) == at).map_or(0, |(_, count)| count);
    if earlier >= conversation.policy.max_overflow_retries {
        return Ok(false);
    }
    *retry_state = RetryState { retry_at_tokens: 0, overflows: at.map(|at| (at, earlier + 1)) };

    // Whatever window the adapter reports, a request of this size did not fit.
    conversation.window = conversation.window.min(conversation.size.total);
    let has_pruned = conversation.prune().await?;
    let normal_cut = (earlier == 0).then(|| cut::keeping_within(&conversation.entries, conversation.retained()));
    // The newest results are given up only if nothing else could be.
    let last_resort_cut = (earlier > 0 || !has_pruned).then(|| cut::last_resort(&conversation.entries));
    let last_cut = conversation.before_new_input().await?;
    for cut in normal_cut.into_iter().chain(last_resort_cut).map(|cut| cut.min(last_cut)) {
        if conversation.is_worth_compacting(cut).await? {
            return match conversation.compact(0..cut, None).await {
                Err(error) if !has_pruned || cx.is_cancelled() => Err(error),
                _ => Ok(true),
            };
        }
    }
    let input = cut::tokens(&conversation.entries[last_cut..]);
    if !has_pruned && input > conversation.size.header {
        warn!(
            "the input of about {input} tokens does not fit the model's window; put it in a file and name that in the \
             task, split it, or choose a model with a larger window"
        );
    }
    Ok(has_pruned)
}
