//! Providers that the config describes: Anthropic, OpenAI, OpenRouter, llama.cpp and any server like one of them.

mod catalog;
mod compat;
mod config;
mod protocols;
mod reasoning;

use config::{Config, Provider};
use dsh_sdk::llm::{self, CallConfig, Chunk, ModelInfo, ProviderInfo, Request};
use dsh_sdk::prelude::*;

const CONTEXT_WINDOW: u64 = 262_144;

struct PiAi;
export!(PiAi: llm::adapter, llm::chunks);

impl Plugin for PiAi {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        for (name, mut provider) in config.providers {
            provider.apply_defaults(&name);
            let models = provider.models.iter().map(|model| model.id.clone()).collect();
            let adapter = Callback::new(&cx, llm::adapter::NAME, provider)?;
            llm::registry::register(&cx, ProviderInfo { name, models, extra: None }, adapter).await?;
        }
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(dsh_sdk::attachments::attachments::NAME);
    }
}

impl Provider {
    fn fill_defaults(&self, call: &mut CallConfig) {
        call.max_tokens = call.max_tokens.or_else(|| self.model(&call.model)?.max_tokens);
        call.reasoning_effort = call.reasoning_effort.take().or_else(|| reasoning::default_effort(self, &call.model));
    }
}

impl llm::adapter::Guest for PiAi {
    async fn describe(via: &Callback, _: &Context, mut config: CallConfig) -> Result<ModelInfo> {
        let provider = via.target::<Provider>()?;
        provider.fill_defaults(&mut config);
        let stated = provider.model(&config.model).and_then(|model| model.context_window);
        Ok(ModelInfo {
            takes_images: provider.takes_images(&config.model),
            config,
            context_window: stated.or(provider.default_context_window).or(Some(CONTEXT_WINDOW)),
            retry_policy: Some(provider.retry_policy.to_json()),
            extra: None,
        })
    }

    async fn open(via: &Callback, cx: &Context, mut request: Request) -> Result<Callback> {
        let provider = via.target::<Provider>()?;
        provider.fill_defaults(&mut request.config);
        provider.open(cx, &request).await
    }
}

impl llm::chunks::Guest for PiAi {
    async fn next(via: &Callback, cx: &Context) -> Result<Vec<Chunk>> {
        dsh_llm_wire::next(via, cx).await
    }
}
