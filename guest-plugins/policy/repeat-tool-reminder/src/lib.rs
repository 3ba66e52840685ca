//! Tells a model when it keeps making the same call. It counts what the model asked for, so denied calls too,
//! and no result has to pass through here.

mod streak;

use dsh_sdk::Next;
use dsh_sdk::agent::{self, StepDecision, StepProposal};
use dsh_sdk::llm::{Message, Source};
use dsh_sdk::prelude::*;
use std::cell::RefCell;
use std::collections::BTreeMap;
use streak::{Config, Streak};

struct Reminder {
    config: Config,
    /// By the agent's scope.
    agents: RefCell<BTreeMap<u64, Streak>>,
}
impl State for Reminder {}
export!(Reminder: agent::pre_step, agent::disposed);

impl Plugin for Reminder {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        if config.thresholds.is_empty() || config.thresholds.iter().any(|count| *count < 2) {
            return Err(Error::config("`thresholds` must list counts of 2 or more"));
        }
        let this = Self { config, agents: RefCell::default() }.install();
        agent::pre_step::listen(&cx, before_step)?;
        let forget = async move |cx: &Context, _| {
            this.agents.borrow_mut().remove(&own_scope(cx));
            Ok(())
        };
        agent::disposed::listen(&cx, forget).map(drop)
    }
}

async fn before_step(
    cx: &Context,
    mut step: StepProposal,
    next: Next<'_, StepProposal, StepDecision>,
) -> Result<StepDecision> {
    let this = Reminder::get();
    let known = this.agents.borrow_mut().remove(&own_scope(cx));
    let is_prompted = step.messages.iter().any(|message| message.source == Source::User);
    let mut streak = known.filter(|_| !is_prompted).unwrap_or_default();
    let mut reminder = None;
    for call in step.previous_calls.iter().filter(|_| !is_prompted) {
        if let Some(text) = streak.push(&this.config, &call.name, &call.arguments) {
            let summary = format!("{} × {}", call.name, streak.count);
            reminder = Some(Message::notice("repeat-tool-reminder", &summary, text));
        }
    }
    this.agents.borrow_mut().insert(own_scope(cx), streak);
    step.messages.splice(..0, reminder);
    next.run(cx, step).await
}

fn own_scope(cx: &Context) -> u64 {
    cx.scopes().first().copied().unwrap_or_default()
}
