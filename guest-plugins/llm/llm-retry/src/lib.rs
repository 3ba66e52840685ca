//! Repeats a failed model request, as its provider's policy says. The session's log holds the count.

use dsh_retry_policy::{Mode, OUTAGE_CODES, RetryPolicy};
use dsh_sdk::agent::{self, Recovery, RequestFailure};
use dsh_sdk::llm::Failure;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, EventData};
use dsh_sdk::{Next, debug, extra, random, task, uuid, warn};
use serde_json::{Value, json};
use std::time::Duration;

/// How long a step may wait in all before the user is told why.
const QUIET_MS: u64 = 3000;
const REMINDER_MS: u64 = 60_000;
/// Without `maxRetries`, a step gives up once it has waited this long.
const MAX_WAIT_MS: u64 = 600_000;
/// Without `maxRetries`, an address that has never answered gets only these retries, since it is probably wrong.
const UNKNOWN_ADDRESS_RETRIES: u32 = 2;

struct LlmRetry;
export!(LlmRetry: agent::request_error);

impl Plugin for LlmRetry {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        agent::request_error::listen(&cx, recover).map(drop)
    }
}

async fn recover(cx: &Context, failed: RequestFailure, next: Next<'_, RequestFailure, Recovery>) -> Result<Recovery> {
    let policy = failed.retry_policy.as_deref().map(serde_json::from_str::<RetryPolicy>).transpose()?;
    match policy.filter(|policy| policy.covers(&failed.failure.code) && !cx.is_cancelled()) {
        None => next.run(cx, failed).await,
        Some(policy) if policy.mode == Mode::Normal => match plan(cx, &failed, &policy).await? {
            Some(retry) => wait(cx, &failed, &policy, retry).await,
            None => next.run(cx, failed).await,
        },
        // Later listeners run first, because otherwise one that can remove the cause, such as compaction, would never
        // run.
        Some(policy) => {
            match next.run(cx, failed.clone()).await {
                Ok(Recovery::Retry) => return Ok(Recovery::Retry),
                Err(error) if !cx.is_cancelled() => warn!("retrying, although another recovery failed: {error}"),
                _ => {}
            }
            match plan(cx, &failed, &policy).await? {
                Some(retry) if !cx.is_cancelled() => wait(cx, &failed, &policy, retry).await,
                _ => Ok(Recovery::GiveUp),
            }
        }
    }
}

struct Retry {
    /// The id is shared by the retries of one step under one provider and policy.
    id: String,
    number: u32,
    limit: Option<u32>,
    delay_ms: u64,
    /// How long the earlier retries of this step have waited.
    waited_ms: u64,
}

/// The fields of an `llm/retry` event that are needed to count retries.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RetryEvent {
    retry_id: String,
    provider: String,
    policy_key: String,
    retry: u32,
    delay_ms: u64,
    failure: Value,
}

async fn plan(cx: &Context, failed: &RequestFailure, policy: &RetryPolicy) -> Result<Option<Retry>> {
    let step_start = session::log::latest(cx, failed.agent.clone(), "step/start".into()).await?;
    let events = session::read_all(cx, &failed.agent, step_start.map_or(0, |event| event.seq), &["llm/retry"]).await?;
    let policy_key = policy.key();
    let earlier = events.iter().filter_map(|event| {
        let EventData::Other(other) = &event.data else { return None };
        serde_json::from_str(&other.data).ok()
    });
    let earlier: Vec<RetryEvent> = earlier.collect();
    let waited_ms = earlier.iter().map(|logged| logged.delay_ms).sum();
    let own = Vec::from_iter(
        earlier.iter().filter(|logged| logged.provider == failed.provider && logged.policy_key == policy_key),
    );
    let (id, number) =
        own.last().map_or_else(|| (uuid(), 1), |last| (last.retry_id.clone(), last.retry.saturating_add(1)));
    let mut limit = policy.limit(&failed.failure.code);
    if policy.mode == Mode::Normal && policy.max_retries.is_none() {
        let is_outage = |logged: &&RetryEvent| OUTAGE_CODES.iter().any(|code| logged.failure["code"] == *code);
        if waited_ms > MAX_WAIT_MS {
            return Ok(None);
        } else if own.iter().any(is_outage) {
            // A server that is down also drops connections and sends half replies.
            limit = policy.limit(OUTAGE_CODES[0]);
        } else if extra::get(&failed.failure.extra, "unreachable") == true && !has_answered(cx, failed).await? {
            limit = Some(UNKNOWN_ADDRESS_RETRIES);
        }
    }
    let chance = f64::from(random() as u32) / f64::from(u32::MAX);
    let delay_ms = policy.delay_ms(number, failed.failure.retry_after_ms, chance);
    let delay_ms = delay_ms.filter(|_| limit.is_none_or(|limit| number <= limit));
    Ok(delay_ms.map(|delay_ms| Retry { id, number, limit, delay_ms, waited_ms }))
}

/// Whether the agent has had a reply since its session was opened.
async fn has_answered(cx: &Context, failed: &RequestFailure) -> Result<bool> {
    let seq_of = async |event_type: &str| {
        Result::<_>::Ok(session::log::latest(cx, failed.agent.clone(), event_type.into()).await?.map(|event| event.seq))
    };
    Ok(seq_of("assistant/message").await? > seq_of("session/end-seed").await?)
}

async fn wait(cx: &Context, failed: &RequestFailure, policy: &RetryPolicy, retry: Retry) -> Result<Recovery> {
    let RequestFailure { agent, at, provider, failure, .. } = failed;
    let Retry { id, number, limit, delay_ms, waited_ms } = retry;
    debug!("{provider} failed with {}: {}; retry {number} in {delay_ms} ms", failure.code, failure.message);
    if should_warn(waited_ms, delay_ms) {
        warn!("{}; trying again in {} s", failure.message, delay_ms.div_ceil(1000));
    }
    let scheduled = without_nulls(json!({
        "retryId": id, "turn": at.turn, "step": at.step, "provider": provider, "mode": policy.mode,
        "policyKey": policy.key(), "retry": number, "maxRetries": limit, "delayMs": delay_ms,
        "failure": failure_json(failure),
    }));
    session::append(cx, agent, EventData::other("llm/retry", &scheduled)?).await?;
    if cx.until_cancelled(task::sleep(Duration::from_millis(delay_ms))).await.is_err() {
        return Ok(Recovery::GiveUp);
    }
    let started = json!({"retryId": id, "turn": at.turn, "step": at.step, "retry": number});
    session::append(cx, agent, EventData::other("llm/retry-started", &started)?).await?;
    Ok(Recovery::Retry)
}

/// Whether this wait takes the step's total past `QUIET_MS`, or into another minute.
fn should_warn(waited_ms: u64, delay_ms: u64) -> bool {
    waited_ms <= QUIET_MS && waited_ms + delay_ms > QUIET_MS
        || waited_ms / REMINDER_MS < (waited_ms + delay_ms) / REMINDER_MS
}

fn failure_json(failure: &Failure) -> Value {
    without_nulls(json!({
        "message": failure.message, "code": failure.code, "status": failure.status,
        "providerRetryAfterMs": failure.retry_after_ms, "requestId": failure.request_id,
    }))
}

/// Removes the null fields, since the log omits absent values.
fn without_nulls(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_wait_that_passes_the_quiet_time_or_a_minute_is_announced() {
        let waits = [(0, 500), (500, 1000), (1500, 2000), (3500, 4000), (0, 3000), (3000, 1), (55_000, 9000)];
        assert_eq!(
            waits.map(|(waited, delay)| should_warn(waited, delay)),
            [false, false, true, false, false, true, true]
        );
    }
}
