//! A provider's `retryPolicy`. Adapters take it as config and hand it on as JSON; `llm-retry` carries it out.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// The longest `Retry-After` that is honoured, unless `maxDelayMs` is longer.
const LONGEST_RETRY_AFTER_MS: u64 = 360_000;
/// A server that says it is overloaded or broken is usually back within minutes.
pub const OUTAGE_CODES: [&str; 2] = ["RATE_LIMIT", "SERVER"];
/// With the default backoff, these retries take over five minutes.
const OUTAGE_RETRIES: u32 = 40;
const USUAL_RETRIES: u32 = 5;
/// `DIED` and `UNAVAILABLE` come from an adapter that is being reloaded or restarted.
const TRANSIENT_CODES: [&str; 8] =
    ["DIED", "EMPTY_RESPONSE", "RATE_LIMIT", "SERVER", "STREAM_CLOSED", "TIMEOUT", "TRANSPORT", "UNAVAILABLE"];

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct RetryPolicy {
    /// `normal` retries the listed codes for a while; `always` retries anything, without limit.
    pub mode: Mode,
    /// How often `normal` repeats one step's request. By default, 40 times for a 5xx or a 429, and else 5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_retries: Option<u32>,
    /// The failures that `normal` retries.
    pub retryable_codes: Vec<String>,
    /// How long to wait when the server does not say.
    pub backoff: Backoff,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Normal,
    Always,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Backoff {
    /// The first wait. Each later one is twice as long.
    #[schemars(range(min = 1))]
    pub initial_delay_ms: u32,
    /// The longest wait.
    #[schemars(range(min = 1))]
    pub max_delay_ms: u32,
    /// How far a wait may stray either way, as a share of itself.
    #[schemars(range(min = 0, max = 1))]
    pub jitter_ratio: f64,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        let retryable_codes = TRANSIENT_CODES.map(String::from).into();
        Self { mode: Mode::Normal, max_retries: None, retryable_codes, backoff: Backoff::default() }
    }
}

impl Default for Backoff {
    fn default() -> Self {
        Self { initial_delay_ms: 500, max_delay_ms: 10_000, jitter_ratio: 0.1 }
    }
}

impl RetryPolicy {
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a policy is plain data")
    }

    pub fn covers(&self, code: &str) -> bool {
        self.mode == Mode::Always || self.retryable_codes.iter().any(|listed| listed == code)
    }

    /// How many retries a failure with this code gets, or `None` for no limit.
    pub fn limit(&self, code: &str) -> Option<u32> {
        let default = if OUTAGE_CODES.contains(&code) { OUTAGE_RETRIES } else { USUAL_RETRIES };
        (self.mode == Mode::Normal).then_some(self.max_retries.unwrap_or(default))
    }

    /// Returns the wait before retry number `retry`, counted from 1, or `None` if the server asks for too long a
    /// wait. `random` is a random number from 0 to 1.
    pub fn delay_ms(&self, retry: u32, retry_after_ms: Option<u64>, random: f64) -> Option<u64> {
        match retry_after_ms.filter(|asked| *asked > 0) {
            Some(asked) if asked <= LONGEST_RETRY_AFTER_MS.max(self.backoff.max_delay_ms.into()) => {
                // A server that keeps asking for a second would otherwise use up the retries in under a minute.
                Some(if retry > USUAL_RETRIES { asked.max(self.backoff.delay_ms(retry, random)) } else { asked })
            }
            Some(_) if self.mode == Mode::Normal => None,
            _ => Some(self.backoff.delay_ms(retry, random)),
        }
    }

    /// Returns the key that identifies the policy in the log, where each policy has its own count of retries.
    pub fn key(&self) -> String {
        let Backoff { initial_delay_ms: initial, max_delay_ms: max, jitter_ratio: jitter } = self.backoff;
        let codes = std::collections::BTreeSet::from_iter(&self.retryable_codes);
        match self.mode {
            Mode::Normal => {
                json!([self.mode, self.max_retries.unwrap_or(USUAL_RETRIES), codes, initial, max, jitter]).to_string()
            }
            Mode::Always => json!([self.mode, initial, max, jitter]).to_string(),
        }
    }
}

impl Backoff {
    fn delay_ms(&self, retry: u32, random: f64) -> u64 {
        let max = u64::from(self.max_delay_ms);
        let doubled = (u64::from(self.initial_delay_ms) << retry.saturating_sub(1).min(32)).min(max);
        let jitter = 1.0 + self.jitter_ratio * (2.0 * random - 1.0);
        ((doubled as f64 * jitter).round() as u64).min(max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_follow_the_policy_and_the_server() {
        let normal = RetryPolicy::default();
        let always = RetryPolicy { mode: Mode::Always, ..RetryPolicy::default() };
        let cases = [
            (&normal, 1, None, 0.5, Some(500)),
            (&normal, 1, None, 0.0, Some(450)),
            (&normal, 5, None, 1.0, Some(8_800)),
            (&normal, 1, Some(0), 0.5, Some(500)),
            (&normal, 1, Some(360_000), 0.0, Some(360_000)),
            (&normal, 1, Some(360_001), 0.5, None),
            (&normal, 6, Some(1_000), 0.5, Some(10_000)),
            (&always, 2, Some(360_001), 0.5, Some(1_000)),
            (&always, u32::MAX, None, 1.0, Some(10_000)),
            (&always, 9, None, 0.0, Some(9_000)),
        ];
        for (policy, retry, asked, random, expected) in cases {
            assert_eq!(policy.delay_ms(retry, asked, random), expected, "retry {retry}, asked {asked:?}");
        }
    }

    #[test]
    fn the_default_outlasts_five_minutes_of_an_outage_whatever_the_server_asks() {
        let policy = RetryPolicy::default();
        for (code, asked) in [("SERVER", None), ("RATE_LIMIT", Some(1))] {
            let waits = (1..=policy.limit(code).unwrap()).map(|retry| policy.delay_ms(retry, asked, 0.0).unwrap());
            assert!(waits.sum::<u64>() > 300_000, "{code}");
        }
        assert_eq!(policy.limit("TRANSPORT"), Some(5));
    }

    #[test]
    fn only_always_covers_lasting_failures() {
        let always: RetryPolicy = serde_json::from_str(r#"{"mode": "always"}"#).unwrap();
        assert!(always.covers("AUTH") && !RetryPolicy::default().covers("AUTH"));
        assert!(["STREAM_CLOSED", "DIED", "UNAVAILABLE"].iter().all(|code| RetryPolicy::default().covers(code)));
        assert_eq!(always.key(), r#"["always",500,10000,0.1]"#);
    }
}
