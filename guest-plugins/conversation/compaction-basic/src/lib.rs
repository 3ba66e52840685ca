//! The `compaction` seam: prunes long tool results, then has the model summarise the oldest messages.

mod config;
mod conversation;
mod cut;
mod headroom;
mod kept;
mod log_events;
mod prune;
mod summary;
mod transcript;
mod triggers;

use config::Config;
use conversation::{Conversation, require_idle};
use dsh_sdk::compaction::{Compacted, Trigger, compaction};
use dsh_sdk::prelude::*;
use dsh_sdk::session::SeqRange;
use dsh_sdk::task::Mutex;
use dsh_sdk::{ListenOptions, PerAgent, agent};
use headroom::Headroom;
use std::rc::Rc;
use triggers::RetryState;

#[derive(Default)]
struct Compactor {
    /// An agent's lock is held while its conversation is compacted.
    agents: PerAgent<Rc<Mutex<RetryState>>>,
    headroom: Headroom,
}
impl State for Compactor {}
impl State for Config {}
export!(Compactor: compaction, agent::pre_step, agent::request_error, agent::disposed);

impl Plugin for Compactor {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        config.check().map_err(Error::config)?;
        let this = Self::default().install();
        if config.install().auto {
            // This listener runs first, so that the others can send again what a summary has replaced.
            let options = ListenOptions { prepend: true, ..ListenOptions::unless("first") };
            agent::pre_step::listen_with(&cx, options, triggers::before_step)?;
            agent::request_error::listen(&cx, triggers::after_failure)?;
        }
        this.headroom.0.forget_disposed_agents(&cx)?;
        this.agents.forget_disposed_agents(&cx)
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(compaction::NAME, "compaction");
    }
}

impl Compactor {
    fn retry_state(agent: &str) -> Rc<Mutex<RetryState>> {
        Self::get().agents.with_or_default(agent, |state| state.clone())
    }
}

impl compaction::Guest for Compactor {
    async fn compact_if_needed(cx: &Context, agent: String, trigger: Trigger) -> Result<bool> {
        match trigger {
            Trigger::Pressure => triggers::compact_if_near_limit(cx, &agent, &[]).await,
            Trigger::Overflow => triggers::recover(cx, &agent, None).await,
        }
    }

    async fn compact_now(cx: &Context, agent: String, command: Option<String>) -> Result<Option<Compacted>> {
        Self::compact_with_note(cx, agent, command, String::new()).await
    }

    async fn compact_with_note(
        cx: &Context,
        agent: String,
        command: Option<String>,
        note: String,
    ) -> Result<Option<Compacted>> {
        require_idle(cx, &agent).await?;
        let lock = Self::retry_state(&agent);
        let _guard = lock.try_lock().ok_or_else(busy)?;
        let Some(mut conversation) = Conversation::open(cx, &agent).await? else { return Ok(None) };
        let cut = cut::keeping_within(&conversation.entries, 0);
        if !conversation.is_worth_compacting(cut).await? {
            return Ok(None);
        }
        conversation.note = note;
        conversation.compact(0..cut, command).await.map(Some)
    }

    async fn compact_region(cx: &Context, agent: String, span: SeqRange) -> Result<Compacted> {
        let invalid = |why: &str| Error::new("INVALID_SPAN", format!("events {} to {} {why}", span.first, span.last));
        let lock = Self::retry_state(&agent);
        let _guard = lock.try_lock().ok_or_else(busy)?;
        let mut conversation = Conversation::open(cx, &agent).await?.ok_or_else(|| invalid("were never sent"))?;
        let position = |seq| conversation.entries.iter().position(|entry| entry.seq == seq);
        let ends = position(span.first).zip(position(span.last)).filter(|(first, last)| first <= last);
        let (first, last) = ends.ok_or_else(|| invalid("are not a span of the surface"))?;
        let safe = cut::safe(&conversation.entries);
        if !safe.contains(&first) || !safe.contains(&(last + 1)) {
            return Err(invalid("would part a tool call from its result"));
        }
        conversation.compact(first..last + 1, None).await
    }
}

fn busy() -> Error {
    Error::new("COMPACTION_BUSY", "the conversation is being compacted already")
}
