//! Tells a model when it keeps making the same call. It counts what the model asked for, so denied calls count too, and
//! no result has to pass through this plugin.

mod streak;

use dsh_sdk::agent::{self, StepDecision, StepProposal};
use dsh_sdk::llm::{Message, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::{ListenOptions, Next, PerAgent};
use streak::{Config, Streak};

struct Reminder {
    config: Config,
    streaks: PerAgent<Streak>,
}
impl State for Reminder {}
export!(Reminder: agent::pre_step, agent::disposed);

impl Plugin for Reminder {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        if config.thresholds.is_empty() || config.thresholds.iter().any(|count| *count < 2) {
            return Err(Error::config("`thresholds` must list counts of 2 or more"));
        }
        let this = Self { config, streaks: PerAgent::default() }.install();
        agent::pre_step::listen_with(&cx, ListenOptions::unless("first"), before_step)?;
        this.streaks.forget_disposed_agents(&cx)
    }
}

async fn before_step(
    cx: &Context,
    mut step: StepProposal,
    next: Next<'_, StepProposal, StepDecision>,
) -> Result<StepDecision> {
    let this = Reminder::get();
    let known = this.streaks.remove(&step.agent);
    let is_prompted = step.messages.iter().any(|message| message.source == Source::User);
    let mut streak = known.filter(|_| !is_prompted).unwrap_or_default();
    for (tool, arguments) in step.earlier_calls().iter().filter(|_| !is_prompted) {
        streak.push(&this.config, tool, arguments);
    }
    let mut reminder = None;
    for call in step.previous_calls.iter().filter(|_| !is_prompted) {
        if let Some(text) = streak.push(&this.config, &call.name, &call.arguments) {
            let summary = format!("{} × {}", call.name, streak.count);
            reminder = Some(Message::notice("repeat-tool-reminder", &summary, text));
        }
    }
    this.streaks.insert(&step.agent, streak);
    step.messages.splice(..0, reminder);
    // A routine step follows no repeat.
    cx.allow_caching(None);
    next.run(cx, step).await
}
