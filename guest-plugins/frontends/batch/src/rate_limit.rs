//! Pauses all tasks when a provider rate-limits one of them. `llm-retry` handles each task's own retries.

use dsh_sdk::agent::{self, RequestFailure};
use dsh_sdk::llm::{self, Request};
use dsh_sdk::prelude::*;
use dsh_sdk::{ListenOptions, monotonic, random, task};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Pause {
    until: Duration,
    length: Duration,
}

impl Pause {
    /// Refusals of requests that were already in flight count as one. A refusal soon after a pause doubles the pause.
    fn after_refusal(self, now: Duration, asked: Option<Duration>) -> Self {
        let own = match now.checked_sub(self.until) {
            None => self.until - now,
            Some(elapsed) if elapsed < 2 * self.length => 2 * self.length,
            Some(_) => FIRST_PAUSE,
        };
        let length = asked.unwrap_or(own).min(LONGEST_PAUSE);
        if now + length > self.until { Self { until: now + length, length } } else { self }
    }
}

pub fn install(cx: &Context) -> Result<()> {
    let pauses: &RefCell<BTreeMap<String, Pause>> = Box::leak(Box::default());
    let first = ListenOptions { prepend: true, ..ListenOptions::default() };
    agent::request_error::listen_with(cx, first, async |cx, failed: RequestFailure, next| {
        if failed.failure.code == "RATE_LIMIT" {
            let mut pauses = pauses.borrow_mut();
            let pause = pauses.entry(failed.provider.clone()).or_default();
            *pause = pause.after_refusal(monotonic(), failed.failure.retry_after_ms.map(Duration::from_millis));
        }
        next.run(cx, failed).await
    })?;
    let current = |provider: &str| pauses.borrow().get(provider).copied().filter(|pause| pause.until > monotonic());
    let wait = async move |cx: &Context, request: Request, next: dsh_sdk::Next<'_, Request, Callback>| {
        while let Some(Pause { until, length }) = current(&request.config.provider) {
            // Jitter keeps the tasks from all resuming at the same moment.
            let jitter = length.mul_f64(f64::from(random() as u8) / 512.0);
            cx.until_cancelled(task::sleep(until.saturating_sub(monotonic()) + jitter)).await?;
        }
        next.run(cx, request).await
    };
    llm::stream::listen(cx, wait).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_doubles_only_if_it_did_not_help() {
        let mut pause = Pause::default();
        let ends =
            [(100, None), (100, None), (102, None), (104, Some(30)), (105, Some(1)), (900, None), (900, Some(999))];
        let ends = ends.map(|(now, asked)| {
            pause = pause.after_refusal(Duration::from_secs(now), asked.map(Duration::from_secs));
            pause.until.as_secs()
        });
        assert_eq!(ends, [101, 101, 104, 134, 134, 901, 960]);
    }
}
