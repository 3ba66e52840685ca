use dsh_sdk::llm::Usage;
use dsh_sdk::prelude::*;

/// In US dollars for a million tokens.
#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Prices {
    #[schemars(range(min = 0))]
    pub input: f64,
    #[schemars(range(min = 0))]
    pub output: f64,
    /// The same as `input` by default, like `cacheWrite`.
    #[schemars(range(min = 0))]
    pub cache_read: Option<f64>,
    #[schemars(range(min = 0))]
    pub cache_write: Option<f64>,
    /// These prices are for requests that are larger than this.
    #[serde(skip)]
    pub input_tokens_above: u64,
}

/// `tiers` are in ascending order of size.
pub fn cost_usd(tiers: &[Prices], usage: &Usage) -> Option<f64> {
    let prices = tiers.iter().rfind(|tier| usage.request_tokens() > tier.input_tokens_above).or(tiers.first())?;
    let parts = [
        (usage.input_tokens, prices.input),
        (usage.output_tokens, prices.output),
        (usage.cache_read_tokens.unwrap_or(0), prices.cache_read.unwrap_or(prices.input)),
        (usage.cache_write_tokens.unwrap_or(0), prices.cache_write.unwrap_or(prices.input)),
    ];
    Some(parts.into_iter().map(|(tokens, price)| tokens as f64 * price).sum::<f64>() / 1e6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cached_tokens_count_towards_the_tier_and_have_their_own_price() {
        let small =
            Prices { input: 2.0, output: 10.0, cache_read: Some(1.0), cache_write: None, input_tokens_above: 0 };
        let tiers = [small, Prices { output: 20.0, input_tokens_above: 3_000_000, ..small }];
        let usage = |cached| Usage {
            input_tokens: 1_000_000,
            output_tokens: 1_000_000,
            cache_read_tokens: Some(cached),
            cache_write_tokens: Some(1_000_000),
            reasoning_tokens: Some(9),
            extra: None,
        };
        assert_eq!([1_000_000, 2_000_000].map(|cached| cost_usd(&tiers, &usage(cached))), [Some(15.0), Some(26.0)]);
        assert_eq!(cost_usd(&[], &usage(0)), None);
    }
}
