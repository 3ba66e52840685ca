//! Tells a model when it keeps making the same call. It reads calls from the log, so denied ones count too, and no
//! result has to pass through here.

mod streak;

use dsh_sdk::Next;
use dsh_sdk::agent::{self, StepDecision, StepProposal};
use dsh_sdk::llm::{Message, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, EventData, ToolCall};
use std::cell::RefCell;
use std::collections::BTreeMap;
use streak::{Config, Streak};

struct Reminder {
    config: Config,
    /// By the agent's scope: the seq to read on from, and the calls before it.
    agents: RefCell<BTreeMap<u64, (u64, Streak)>>,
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
    let (mut start, mut streak) = match known.filter(|_| !is_prompted) {
        Some(known) => known,
        None => {
            let last_call = session::log::latest(cx, step.agent.clone(), "tool/call".into()).await?;
            (last_call.map_or(0, |event| event.seq + 1), Streak::default())
        }
    };
    let mut reminder = None;
    // One page a step: what a long one leaves out is read at the next.
    for event in session::log::read(cx, step.agent.clone(), start, vec!["tool/call".into()]).await? {
        start = event.seq + 1;
        if let EventData::ToolCall(ToolCall { call, .. }) = event.data
            && let Some(text) = streak.push(&this.config, &call.name, &call.arguments)
        {
            let summary = format!("{} × {}", call.name, streak.count);
            reminder = Some(Message::notice("repeat-tool-reminder", &summary, text));
        }
    }
    this.agents.borrow_mut().insert(own_scope(cx), (start, streak));
    // A reminder is no reason to begin a turn.
    step.messages.splice(..0, reminder.filter(|_| step.at.step > 1));
    next.run(cx, step).await
}

fn own_scope(cx: &Context) -> u64 {
    cx.scopes().first().copied().unwrap_or_default()
}
