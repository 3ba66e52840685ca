//! The limits, abilities and prices of well-known models. The data is that of the npm package `@earendil-works/pi-ai`
//! (MIT licence), which `build.rs` reads.

mod prices;

use dsh_sdk::extra;
pub use prices::{Prices, cost_usd};

/// One table for each provider, sorted by id. A plugin holds only the tables that it names.
#[allow(clippy::approx_constant, reason = "a price may happen to be near one")]
pub mod tables {
    #[allow(unused_imports, reason = "the tables are empty without Node.js")]
    use super::{Model, Prices};
    include!(concat!(env!("OUT_DIR"), "/tables.rs"));
}

/// From the least to the most.
const EFFORTS: [&str; 7] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];

pub struct Model {
    pub id: &'static str,
    pub context_window: u64,
    pub output_limit: u64,
    pub takes_images: bool,
    pub reasons: bool,
    /// Whether it takes `reasoning_effort`, where that differs among a provider's models.
    pub takes_effort: Option<bool>,
    /// Whether each earlier reply must be sent with its reasoning, even if that is empty.
    pub needs_reasoning: bool,
    /// The server's word for each effort, or `None` for one that the model refuses.
    pub efforts: &'static [(&'static str, Option<&'static str>)],
    /// Empty if they are not known.
    pub prices: &'static [Prices],
}

pub fn find(table: &'static [Model], id: &str) -> Option<&'static Model> {
    table.binary_search_by_key(&id, |model| model.id).ok().map(|at| &table[at])
}

impl Model {
    /// Returns the nearest effort that the model takes, and the higher of two that are as near. An effort with a name
    /// that is not known stays as it is, for the server to judge.
    pub fn nearest_effort<'a>(&self, effort: &'a str) -> &'a str {
        let Some(wanted) = EFFORTS.iter().position(|known| *known == effort) else { return effort };
        let takes = |effort: &str| match self.efforts.iter().find(|(name, _)| *name == effort) {
            Some((_, word)) => word.is_some(),
            // Where the data lists no effort, nothing is known of any.
            None => self.efforts.is_empty() || !["xhigh", "max"].contains(&effort),
        };
        let taken = EFFORTS.into_iter().enumerate().rev().filter(|(at, name)| takes(name) && (*at > 0 || wanted == 0));
        taken.min_by_key(|(at, _)| at.abs_diff(wanted)).map_or(effort, |(_, name)| name)
    }

    pub fn effort_word(&self, effort: &str) -> Option<&'static str> {
        self.efforts.iter().find(|(name, _)| *name == effort)?.1
    }
}

/// The `extra` of a `model-info`.
pub fn info_extra(model: Option<&Model>, prices: &[Prices]) -> Option<String> {
    let mut fields = None;
    if let Some(model) = model {
        extra::set(&mut fields, "outputLimit", model.output_limit);
        extra::set(&mut fields, "reasons", model.reasons);
    }
    if let Some(Prices { input, output, .. }) = prices.first() {
        extra::set(&mut fields, "prices", serde_json::json!({"input": input, "output": output}));
    }
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_effort_that_a_model_refuses_becomes_the_nearest_that_it_takes() {
        for (table, id, asked, sent) in [
            (tables::ANTHROPIC, "claude-fable-5", "off", "minimal"),
            (tables::ANTHROPIC, "claude-opus-5-5", "off", "low"),
            (tables::ANTHROPIC, "claude-sonnet-5", "off", "off"),
            (tables::ANTHROPIC, "claude-haiku-4-5", "max", "max"),
            (tables::OPENAI, "gpt-5.5", "max", "xhigh"),
            (tables::OPENAI, "gpt-5.5", "ultra", "ultra"),
            (tables::MISTRAL, "mistral-medium-latest", "low", "high"),
        ] {
            assert_eq!(find(table, id).unwrap().nearest_effort(asked), sent, "{id} {asked}");
        }
    }
}
