//! Providers that the config describes: llama.cpp, Ollama, vLLM, OpenRouter and any server like them.

mod config;
mod reasoning;

use config::{API, Config, Provider};
use dsh_chat_completions::{self as wire, Endpoint};
use dsh_sdk::llm::{self, CallConfig, Chunk, ModelInfo, ProviderInfo, Request};
use dsh_sdk::prelude::*;

struct PiAi;
export!(PiAi: llm::adapter, llm::chunks);

impl Plugin for PiAi {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        for (name, provider) in config.providers {
            let models = provider.models.iter().map(|model| model.id.clone()).collect();
            let adapter = Callback::new(&cx, llm::adapter::NAME, provider)?;
            llm::registry::register(&cx, ProviderInfo { name, models, extra: None }, adapter).await?;
        }
        Ok(())
    }
}

impl Provider {
    /// Checked on use, so that a provider which can't be served does not stop runs that use another.
    fn endpoint(&self, name: &str) -> Result<Endpoint> {
        if self.api != API {
            let cause = format!("the provider {name:?} has \"api: {}\", and only {API} is supported", self.api);
            return Err(Error::config(format!("{cause}; set its baseURL to an OpenAI-compatible endpoint")));
        }
        let base_url = self.base_url.as_deref().filter(|url| !url.trim().is_empty()).ok_or_else(|| {
            Error::config(format!("the provider {name:?} needs a baseURL, such as http://127.0.0.1:8080/v1"))
        })?;
        let mut endpoint = Endpoint::new(base_url, self.api_key_env.as_deref(), self.stream_idle_timeout_ms);
        endpoint.headers.extend(self.headers.clone());
        Ok(endpoint)
    }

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
            config,
            context_window: stated.or(Some(provider.default_context_window)),
            takes_images: false,
            retry_policy: Some(provider.retry_policy.to_json()),
            extra: None,
        })
    }

    async fn open(via: &Callback, cx: &Context, mut request: Request) -> Result<Callback> {
        let provider = via.target::<Provider>()?;
        provider.fill_defaults(&mut request.config);
        let endpoint = provider.endpoint(&request.config.provider)?;
        let fields = reasoning::fields(&provider, &request.config)?;
        wire::open(cx, endpoint, provider.dialect(&request.config.model), &fields, request).await
    }
}

impl llm::chunks::Guest for PiAi {
    async fn next(via: &Callback, cx: &Context) -> Result<Vec<Chunk>> {
        wire::next(via, cx).await
    }
}
