//! Counts every model request in a scope, and blocks requests once a limit is reached. Retries, summaries and the
//! requests of subagents are counted too.

use crate::halt::{Cause, Halt};
use dsh_sdk::headless::types::Limits;
use dsh_sdk::llm::{self, Chunk, Finish, FinishReason, Request, Usage};
use dsh_sdk::prelude::*;
use dsh_sdk::{Next, warn};
use std::cell::Cell;
use std::rc::Rc;
use std::sync::Once;

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tokens {
    input_tokens: u64,
    output_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    total_tokens: u64,
    /// The cost of the replies whose prices are known.
    #[serde(skip_serializing_if = "Option::is_none")]
    cost_usd: Option<f64>,
}

impl Tokens {
    fn add(mut self, usage: &Usage) -> Self {
        for (sum, more) in [
            (&mut self.input_tokens, usage.input_tokens),
            (&mut self.output_tokens, usage.output_tokens),
            (&mut self.cache_read_tokens, usage.cache_read_tokens.unwrap_or(0)),
            (&mut self.cache_write_tokens, usage.cache_write_tokens.unwrap_or(0)),
        ] {
            *sum = sum.saturating_add(more);
            self.total_tokens = self.total_tokens.saturating_add(more);
        }
        let costs = self.cost_usd.into_iter().chain(usage.cost_usd());
        self.cost_usd = costs.reduce(|sum, more| ((sum + more) * 1e9).round() / 1e9);
        self
    }
}

pub struct Meter {
    limits: Limits,
    cost_budget: Option<f64>,
    has_unknown_cost: Cell<bool>,
    on_change: Box<dyn Fn(&Meter)>,
    pub steps: Cell<u64>,
    pub tokens: Cell<Tokens>,
}

/// The cost budget in the `extra` of the record that holds a run's other limits.
pub fn cost_budget(extra: &Option<String>) -> Option<f64> {
    dsh_sdk::extra::get_as(extra, "costBudgetUsd")
}

/// Starts counting. The plugin must export `llm::stream` and `llm::chunks`, and implement the latter with [`next`].
pub fn install(
    cx: &Context,
    limits: Limits,
    cost_budget: Option<f64>,
    halt: &Rc<Halt>,
    on_change: impl Fn(&Meter) + 'static,
) -> Result<Rc<Meter>> {
    let on_change = Box::new(on_change);
    let (has_unknown_cost, steps, tokens) = Default::default();
    let installed = Rc::new(Meter { limits, cost_budget, has_unknown_cost, on_change, steps, tokens });
    let (halt, meter) = (halt.clone(), installed.clone());
    let check_limits = async move |cx: &Context, request: Request, next: Next<'_, Request, Callback>| {
        if let Some(cause) = halt.cause().or(meter.limit_reached()) {
            halt.trigger(cause);
            // Wait for the halt to cancel the request, so that the turn ends as aborted rather than as failed.
            cx.cancelled().await;
            return Err(Error::aborted());
        }
        meter.steps.update(|steps| steps + 1);
        (meter.on_change)(&meter);
        let chunks = next.run(cx, request).await?;
        Callback::new(cx, llm::chunks::NAME, MeteredReply { meter: meter.clone(), chunks, has_usage: false.into() })
    };
    llm::stream::listen(cx, check_limits).map(|_| installed)
}

impl Meter {
    fn limit_reached(&self) -> Option<Cause> {
        let used = self.tokens.get().total_tokens;
        let steps = self.limits.steps.filter(|max| self.steps.get() >= *max).map(Cause::Steps);
        let tokens = self.limits.tokens.filter(|budget| used >= *budget).map(|budget| Cause::Tokens { budget, used });
        steps.or(tokens).or_else(|| self.cost_limit_reached())
    }

    fn cost_limit_reached(&self) -> Option<Cause> {
        let (budget, used) = (self.cost_budget?, self.tokens.get().cost_usd.unwrap_or(0.0));
        (used >= budget)
            .then_some(Cause::Cost { budget, used })
            .or(self.has_unknown_cost.get().then_some(Cause::UnknownCost))
    }
}

/// Wraps the chunks of one reply, to count its usage as the caller reads them.
struct MeteredReply {
    meter: Rc<Meter>,
    chunks: Callback,
    has_usage: Cell<bool>,
}

pub async fn next(via: &Callback, cx: &Context) -> Result<Vec<Chunk>> {
    let reply = via.target::<MeteredReply>()?;
    let (meter, chunks) = (&reply.meter, llm::chunks::next(&reply.chunks, cx).await?);
    for chunk in &chunks {
        match chunk {
            Chunk::Usage(usage) => {
                reply.has_usage.set(true);
                meter.has_unknown_cost.update(|unknown| unknown || usage.cost_usd().is_none());
                meter.tokens.update(|tokens| tokens.add(usage));
                (meter.on_change)(meter);
            }
            Chunk::Finish(Finish { reason: FinishReason::Error(_) | FinishReason::Aborted(_), .. }) => {}
            Chunk::Finish(_) if !reply.has_usage.get() => {
                static WARNED: Once = Once::new();
                meter.has_unknown_cost.set(true);
                if meter.limits.tokens.is_some() {
                    WARNED.call_once(|| {
                        warn!("the server reports no usage, so --token-budget can't count; use --max-steps");
                    });
                }
            }
            _ => {}
        }
    }
    Ok(chunks)
}
