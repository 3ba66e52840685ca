//! A model that plays back the replies in a session log, in order, whatever it is asked.

mod replies;
mod source;

use dsh_retry_policy::{Backoff, RetryPolicy};
use dsh_sdk::llm::{self, CallConfig, Chunk, ModelInfo, ProviderInfo, Request};
use dsh_sdk::prelude::*;
use dsh_sdk::{task, warn};
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::Duration;

struct Replay {
    config: Config,
    unplayed: RefCell<VecDeque<Vec<Chunk>>>,
    played: Cell<usize>,
}
impl State for Replay {}
export!(Replay: llm::adapter, llm::chunks);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Config {
    /// A session log, plain or compressed.
    #[schemars(extend("format" = "path"))]
    file: String,
    /// The provider name that it answers to.
    #[serde(default = "default_provider")]
    provider: String,
    /// A pause before each delta, for watching.
    #[serde(default)]
    delay_ms: u32,
}

fn default_provider() -> String {
    "replay".into()
}

impl Plugin for Replay {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let replies = source::read(&cx, &config.file).await.and_then(|log| replies::parse(&log));
        let replies = replies.map_err(|error| Error::config(format!("can't replay {}: {error}", config.file)))?;
        let provider = ProviderInfo { name: config.provider.clone(), models: Vec::new(), extra: None };
        Self { config, unplayed: RefCell::new(replies.into()), played: Cell::new(0) }.install();
        llm::registry::register(&cx, provider, Callback::new(&cx, llm::adapter::NAME, ())?).await
    }
}

impl Replay {
    fn next_reply(&self) -> Result<Vec<Chunk>> {
        let (file, played) = (&self.config.file, self.played.get());
        let reply = self.unplayed.borrow_mut().pop_front().ok_or_else(|| {
            let message = format!("{file} has no reply {} to play; use a longer log or a real model", played + 1);
            Error::new("REPLAY_EXHAUSTED", message)
        })?;
        if played == 0 {
            warn!("the model is replayed from {file}; no real model is asked");
        }
        self.played.set(played + 1);
        Ok(reply)
    }
}

impl llm::adapter::Guest for Replay {
    async fn describe(_: &Callback, _: &Context, config: CallConfig) -> Result<ModelInfo> {
        // The retry delay is minimal, because a recorded failure is followed by its recorded retry and there is no
        // server to wait for.
        let backoff = Backoff { initial_delay_ms: 1, max_delay_ms: 1, jitter_ratio: 0.0 };
        let retry_policy = Some(RetryPolicy { backoff, ..RetryPolicy::default() }.to_json());
        Ok(ModelInfo { config, context_window: None, takes_images: true, retry_policy, extra: None })
    }

    async fn open(_: &Callback, cx: &Context, request: Request) -> Result<Callback> {
        if let Some(purpose) = request.purpose {
            return Err(Error::new(
                "INVALID_REQUEST",
                format!("a log holds an agent's replies, and none for {purpose}"),
            ));
        }
        let replay = Self::get();
        let mut chunks = replay.next_reply()?;
        if replay.config.delay_ms > 0 {
            chunks = chunks.into_iter().flat_map(replies::split_deltas).collect();
        }
        Callback::new(cx, llm::chunks::NAME, ReplyStream(RefCell::new(chunks.into())))
    }
}

/// The chunks of one reply that have not been played yet.
struct ReplyStream(RefCell<VecDeque<Chunk>>);

impl llm::chunks::Guest for Replay {
    async fn next(via: &Callback, cx: &Context) -> Result<Vec<Chunk>> {
        let (stream, delay) = (via.target::<ReplyStream>()?, Self::get().config.delay_ms);
        if delay > 0 && stream.0.borrow().front().is_some_and(|chunk| chunk.deltas().is_some()) {
            _ = cx.until_cancelled(task::sleep(Duration::from_millis(delay.into()))).await;
        }
        let mut remaining = stream.0.borrow_mut();
        if cx.is_cancelled() && !remaining.is_empty() {
            *remaining = [Chunk::failed(Error::aborted().into())].into();
        }
        let count = remaining.len().min(if delay > 0 { 1 } else { 1000 });
        Ok(remaining.drain(..count).collect())
    }
}
