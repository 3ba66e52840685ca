//! The `compaction/meter` seam. It reads each event of a session once, when somebody asks for a size.

mod estimate;
mod tally;

use dsh_sdk::compaction::{Entry, Measurement, meter};
use dsh_sdk::llm::Message;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, log};
use dsh_sdk::task::Mutex;
use dsh_sdk::{ListenOptions, PerAgent};
use std::rc::Rc;
use tally::{Growth, Tally};

#[derive(Default)]
struct TokenMeter {
    tallies: PerAgent<Rc<Mutex<Tally>>>,
}
impl State for TokenMeter {}
export!(TokenMeter: meter, session::created, session::disposed);

impl Plugin for TokenMeter {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let this = Self::default().install();
        // An id may be in use again before its `disposed` has arrived.
        let once_used = ListenOptions::default().once_used();
        session::created::listen_with(&cx, once_used, async move |_, header| this.forget(&header.id))?;
        this.tallies.forget_closed_sessions(&cx)
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(meter::NAME, "tokenMeter");
    }
}

impl TokenMeter {
    fn forget(&self, session: &str) -> Result<()> {
        self.tallies.remove(session);
        Ok(())
    }

    async fn view<T>(&self, cx: &Context, session: &str, view: impl FnOnce(&Tally) -> T) -> Result<T> {
        let tally = self.tallies.with_or_default(session, |tally| tally.clone());
        let mut tally = tally.lock().await;
        if tally.next == 0 {
            *tally = begin(cx, session).await.unwrap_or_default();
        }
        loop {
            let types = tally::EVENT_TYPES.map(String::from).into();
            let page =
                log::read(cx, session.into(), tally.next, types).await.inspect_err(|_| _ = self.forget(session))?;
            page.events.iter().for_each(|event| tally.push(event));
            if !page.more {
                return Ok(view(&tally));
            }
        }
    }
}

/// Skips what summaries have replaced. A store that can't say what that is has its whole log read instead.
async fn begin(cx: &Context, session: &str) -> Result<Tally> {
    let (seqs, next) = log::history_seqs(cx, session.into()).await?;
    let mut tally = Tally::of_history(&seqs, next);
    let start = tally.next;
    let header = log::latest(cx, session.into(), "request/header".into()).await?;
    header.filter(|header| header.seq < start).inspect(|header| tally.push(header));
    tally.next = start;
    Ok(tally)
}

impl meter::Guest for TokenMeter {
    async fn measure(cx: &Context, session: String) -> Result<Measurement> {
        Self::get().view(cx, &session, Tally::measurement).await
    }

    async fn watch(cx: &Context, session: String, limit: u64) -> Result<Callback> {
        let (next, growth) = Self::get().view(cx, &session, |tally| (tally.next, tally.growth_below(limit))).await?;
        if let Some(Growth { bytes, request_tokens }) = growth {
            let watch = log::watch_growth(cx, session.clone(), bytes, request_tokens).await?;
            // The watch knows nothing of an event that came just before it.
            if Self::get().view(cx, &session, |tally| tally.next == next).await? {
                return Ok(watch);
            }
        }
        Callback::lifetime(cx).inspect(|ended| ended.effect().dispose())
    }

    async fn entries(cx: &Context, session: String) -> Result<Vec<Entry>> {
        Self::get().view(cx, &session, |tally| tally.entries.clone()).await
    }

    async fn estimate(_: &Context, messages: Vec<Message>) -> Result<Vec<u64>> {
        Ok(messages.iter().map(estimate::message).collect())
    }
}
