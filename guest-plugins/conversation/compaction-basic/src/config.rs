//! The row's config, and the policy that it gives for one model.

use dsh_sdk::llm::CallConfig;
use dsh_sdk::prelude::*;
use std::num::NonZeroU64;

/// The characters reserved for the marker that replaces pruned text.
const MARKER_CHARS: usize = 100;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Config {
    /// Whether to compact without being asked.
    pub auto: bool,
    /// How long tool results are shortened. `null` leaves them whole.
    pub prune: Option<Pruning>,
    /// Other settings for single models.
    model_policies: Vec<ModelSettings>,
    #[serde(flatten)]
    settings: Settings,
}

impl Default for Config {
    fn default() -> Self {
        Self { auto: true, prune: Some(Pruning::default()), model_policies: Vec::new(), settings: Settings::default() }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Pruning {
    /// A result with more characters than this is pruned.
    pub threshold_chars: usize,
    pub head_chars: usize,
    pub tail_chars: usize,
}

impl Default for Pruning {
    fn default() -> Self {
        Self { threshold_chars: 8192, head_chars: 4096, tail_chars: 1024 }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ModelSettings {
    provider: String,
    model: String,
    #[serde(flatten)]
    settings: Settings,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Settings {
    /// The share of the window at which compaction begins. Default: 0.8.
    threshold_ratio: Option<f64>,
    /// The share of the window that stays word for word. Default: 0.16.
    retain_ratio: Option<f64>,
    /// In place of `retainRatio`.
    retain_tokens: Option<u64>,
    /// With `summarizationModel`, who writes summaries. Default: the agent's own model.
    summarization_provider: Option<String>,
    summarization_model: Option<String>,
    /// The longest summary. Default: 8192.
    max_tokens: Option<NonZeroU64>,
    /// How many more summaries may follow one that was not enough. Default: 1.
    compaction_retries: Option<u32>,
    /// How often one step may recover from being too long. Default: 2.
    max_overflow_retries: Option<u32>,
}

pub struct Policy {
    threshold_ratio: f64,
    retention: Retention,
    pub summarizer: Option<CallConfig>,
    pub max_tokens: u64,
    pub compaction_retries: u32,
    pub max_overflow_retries: u32,
}

#[derive(Clone, Copy)]
enum Retention {
    Ratio(f64),
    Tokens(u64),
}

const DEFAULT: Policy = Policy {
    threshold_ratio: 0.8,
    retention: Retention::Ratio(0.16),
    summarizer: None,
    max_tokens: 8192,
    compaction_retries: 1,
    max_overflow_retries: 2,
};

impl Config {
    pub fn policy(&self, provider: &str, model: &str) -> Policy {
        let own = self.model_policies.iter().filter(|own| own.provider == provider && own.model == model);
        own.fold(self.settings.apply_to(DEFAULT), |policy, own| own.settings.apply_to(policy))
    }

    pub fn check(&self) -> Result<(), String> {
        self.settings.check(&self.settings.apply_to(DEFAULT))?;
        for ModelSettings { provider, model, settings } in &self.model_policies {
            settings.check(&self.policy(provider, model)).map_err(|why| format!("for {provider}/{model}, {why}"))?;
        }
        let kept = |prune: &Pruning| prune.head_chars.saturating_add(prune.tail_chars).saturating_add(MARKER_CHARS);
        if self.prune.as_ref().is_some_and(|prune| kept(prune) > prune.threshold_chars) {
            return Err(format!("`thresholdChars` must be {MARKER_CHARS} more than `headChars` plus `tailChars`"));
        }
        Ok(())
    }
}

impl Settings {
    fn apply_to(&self, base: Policy) -> Policy {
        let retention = self.retain_tokens.map(Retention::Tokens).or(self.retain_ratio.map(Retention::Ratio));
        let summarizer = match (self.summarization_provider.as_deref(), self.summarization_model.as_deref()) {
            (Some(provider), Some(model)) => (!provider.is_empty()).then(|| CallConfig::new(provider, model)),
            _ => base.summarizer,
        };
        Policy {
            threshold_ratio: self.threshold_ratio.unwrap_or(base.threshold_ratio),
            retention: retention.unwrap_or(base.retention),
            summarizer,
            max_tokens: self.max_tokens.map_or(base.max_tokens, NonZeroU64::get),
            compaction_retries: self.compaction_retries.unwrap_or(base.compaction_retries),
            max_overflow_retries: self.max_overflow_retries.unwrap_or(base.max_overflow_retries),
        }
    }

    fn check(&self, policy: &Policy) -> Result<(), &'static str> {
        let is_blank = |name: &Option<String>| name.as_ref().map(String::is_empty);
        if policy.threshold_ratio <= 0.0 || policy.threshold_ratio > 1.0 {
            Err("`thresholdRatio` must be above 0 and at most 1")
        } else if self.retain_ratio.is_some() && self.retain_tokens.is_some() {
            Err("give `retainRatio` or `retainTokens`, not both")
        } else if matches!(policy.retention, Retention::Ratio(kept) if !(0.0..policy.threshold_ratio).contains(&kept)) {
            Err("`retainRatio` (0.16 unless set) must be at least 0 and below `thresholdRatio`")
        } else if is_blank(&self.summarization_provider) != is_blank(&self.summarization_model) {
            Err("give both `summarizationProvider` and `summarizationModel`, or neither")
        } else {
            Ok(())
        }
    }
}

impl Policy {
    /// Returns the size at which compaction begins. Providers count the longest possible `reply` against the window, so
    /// `reply` lowers the threshold, to half the window at the least.
    pub fn threshold(&self, window: u64, reply: u64) -> u64 {
        ((window as f64 * self.threshold_ratio) as u64).min(window - reply.min(window / 2))
    }

    pub fn retained(&self, window: u64) -> u64 {
        match self.retention {
            Retention::Ratio(ratio) => (window as f64 * ratio) as u64,
            Retention::Tokens(tokens) => tokens.min(self.threshold(window, 0)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, from_value, json};

    fn checked(config: Value) -> Result<Config, String> {
        let config: Config = from_value(config).map_err(|error| error.to_string())?;
        config.check().map(|()| config)
    }

    #[test]
    fn model_settings_override_the_row_settings() {
        let own = json!([{"provider": "p", "model": "small", "retainTokens": 7}]);
        let config = checked(json!({"thresholdRatio": 0.5, "modelPolicies": own})).unwrap();
        let limits = |model| (config.policy("p", model).threshold(1000, 0), config.policy("p", model).retained(1000));
        assert_eq!([limits("small"), limits("other")], [(500, 7), (500, 160)]);
    }

    #[test]
    fn a_long_reply_lowers_the_threshold_to_half_at_most() {
        assert_eq!([0, 256, 9000].map(|reply| DEFAULT.threshold(1000, reply)), [800, 744, 500]);
    }

    #[test]
    fn invalid_settings_are_reported() {
        let cases = [
            (json!({"thresholdRatio": 80}), "at most 1"),
            (json!({"thresholdRatio": 0.1}), "below `thresholdRatio`"),
            (json!({"retainRatio": 0.1, "retainTokens": 5}), "not both"),
            (json!({"summarizationModel": "m"}), "or neither"),
            (json!({"prune": {"thresholdChars": 5000}}), "`headChars`"),
            (json!({"modelPolicies": [{"provider": "p", "model": "m", "retainRatio": 0.9}]}), "for p/m"),
            (json!({"treshold": 1}), "treshold"),
        ];
        for (config, why) in cases {
            assert!(checked(config).err().unwrap().contains(why), "{why}");
        }
    }
}
