//! The model that agents use unless told otherwise.

use dsh_sdk::agent::default_model;
use dsh_sdk::llm::CallConfig;
use dsh_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct DefaultModel {
    /// A provider that some adapter registers, such as `deepseek-official`.
    provider: String,
    model: String,
    reasoning_effort: Option<String>,
    /// The most tokens that one reply may have.
    max_tokens: Option<u64>,
    temperature: Option<f64>,
}

impl State for DefaultModel {}
export!(DefaultModel: default_model);

impl Plugin for DefaultModel {
    type Config = Self;

    async fn apply(_: Context, config: Self) -> Result<()> {
        config.install();
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(default_model::NAME, "agentDefaultModel");
    }
}

impl default_model::Guest for DefaultModel {
    async fn config(_: &Context) -> Result<CallConfig> {
        let Self { provider, model, reasoning_effort, max_tokens, temperature } = Self::get();
        let (reasoning_effort, max_tokens, temperature) = (reasoning_effort.clone(), *max_tokens, *temperature);
        Ok(CallConfig { reasoning_effort, max_tokens, temperature, ..CallConfig::new(provider, model) })
    }
}
