//! `dsh:ui/output`. Tools report what they write, and a user interface asks for the end of it. None of it is logged.

mod tails;

use dsh_sdk::prelude::*;
use dsh_sdk::task::{self, Signal};
use dsh_sdk::tools::progress;
use dsh_sdk::ui::{OutputTail, output};
use dsh_sdk::{Blob, PerAgent, agent};
use std::time::Duration;
use tails::{MAX_TAIL_BYTES, Tails};

/// How long to collect output before an answer, since a command can write far more often than anyone can read.
const DEBOUNCE: Duration = Duration::from_millis(80);

#[derive(Default)]
struct Output {
    tails: PerAgent<Tails>,
    changed: Signal,
}
impl State for Output {}
export!(Output: output, progress, agent::disposed);

impl Plugin for Output {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        Self::default().install().tails.forget_disposed_agents(&cx)
    }

    fn describe(manifest: &mut Manifest) {
        manifest.open(progress::NAME).remote(output::NAME);
    }
}

impl progress::Guest for Output {
    async fn report(_: &Context, agent: String, call_id: String, bytes: &Blob) -> Result<()> {
        let (this, skipped) = (Self::get(), bytes.size().saturating_sub(MAX_TAIL_BYTES as u64));
        this.tails.with_or_default(&agent, |tails| tails.push(call_id, skipped, &bytes.read(skipped, bytes.size())));
        this.changed.notify();
        Ok(())
    }
}

impl output::Guest for Output {
    async fn watch(cx: &Context, session: String, call_id: String, seen: u64) -> Result<OutputTail> {
        let Self { tails, changed } = Self::get();
        // Counting from 1 keeps a revision from being 0.
        let revision = || 1 + tails.with(&session, |tails| tails.written(&call_id)).unwrap_or(0);
        if seen != 0 {
            cx.until_cancelled(changed.until(|| revision() != seen)).await?;
            task::sleep(DEBOUNCE).await;
        }
        let (text, is_cut) = tails.with(&session, |tails| tails.shown(&call_id)).unwrap_or_default();
        Ok(OutputTail { revision: revision(), text, is_cut, extra: None })
    }
}
