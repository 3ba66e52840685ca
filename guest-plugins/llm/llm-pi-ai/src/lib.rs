//! Providers that are well known or that the config describes: Anthropic, OpenAI, Gemini, OpenRouter, llama.cpp and any
//! server like one of them.

mod compat;
mod config;
mod known;
mod protocols;
mod reasoning;

use config::{Address, Config, Provider};
use dsh_sdk::extra;
use dsh_sdk::host::http;
use dsh_sdk::llm::{self, CallConfig, Chunk, ModelInfo, ProviderInfo, Request};
use dsh_sdk::prelude::*;
use std::collections::BTreeMap;

const CONTEXT_WINDOW: u64 = 262_144;

/// The providers by name.
struct PiAi(BTreeMap<String, Provider>);
impl State for PiAi {}
export!(PiAi: llm::adapter, llm::chunks);

impl Plugin for PiAi {
    type Config = Config;

    async fn apply(cx: Context, Config { mut providers, built_in_providers }: Config) -> Result<()> {
        for Address { name, api, base_url, api_key_env } in built_in_providers {
            if !http::check(&base_url, Some(&api_key_env)).is_err_and(|error| error.is("DENIED")) {
                let (api, base_url, api_key_env) = (Some(api), Some(base_url), Some(api_key_env));
                providers.entry(name).or_insert(Provider {
                    is_built_in: true,
                    api,
                    base_url,
                    api_key_env,
                    ..Provider::default()
                });
            }
        }
        providers.iter_mut().for_each(|(name, provider)| provider.apply_defaults(name));
        let (adapter, mut built_in) = (|| Callback::new(&cx, llm::adapter::NAME, ()), Vec::new());
        for (name, provider) in &Self(providers).install().0 {
            let mut info = provider.info(name);
            if !provider.is_built_in {
                llm::registry::register(&cx, info, adapter()?).await?;
            } else {
                extra::set(&mut info.extra, "needsModel", true);
                built_in.push(info);
            }
        }
        if built_in.is_empty() {
            return Ok(());
        }
        let registered = llm::registry::register_defaults(&cx, built_in, adapter()?).await;
        registered.or_else(|error| if error.is("UNIMPLEMENTED") { Ok(()) } else { Err(error) })
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(dsh_sdk::attachments::attachments::NAME);
    }
}

impl PiAi {
    fn provider(call: &CallConfig) -> Result<&'static Provider> {
        let unknown = || Error::new("NO_ADAPTER", format!("this row has no provider named {:?}", call.provider));
        Self::get().0.get(&call.provider).ok_or_else(unknown)
    }
}

impl Provider {
    fn info(&self, name: &str) -> ProviderInfo {
        let mut extra = None;
        if let Some((_, key)) = self.access() {
            extra::set(&mut extra, "keyName", key);
        }
        if let Some(known) = self.known {
            extra::set(&mut extra, "catalogue", Vec::from_iter(known.models.iter().map(|model| model.id)));
        }
        ProviderInfo { name: name.into(), models: self.models.iter().map(|model| model.id.clone()).collect(), extra }
    }

    /// The base URL and the name of the key, if the provider takes one.
    fn access(&self) -> Option<(&str, &str)> {
        self.base_url.as_deref().zip(self.api_key_env.as_deref().filter(|key| !key.is_empty()))
    }

    fn fill_defaults(&self, call: &mut CallConfig) {
        call.max_tokens = call.max_tokens.or_else(|| self.model(&call.model)?.max_tokens);
        call.reasoning_effort = call.reasoning_effort.take().or_else(|| reasoning::default_effort(self, &call.model));
    }
}

impl llm::adapter::Guest for PiAi {
    async fn describe(_: &Callback, cx: &Context, mut config: CallConfig) -> Result<ModelInfo> {
        let provider = Self::provider(&config)?;
        provider.fill_defaults(&mut config);
        let model = &config.model;
        let mut extra = dsh_model_catalogue::info_extra(provider.catalogued(model), &provider.prices(model));
        if let Some((base_url, key)) = provider.access() {
            dsh_llm_wire::note_missing_key(&mut extra, base_url, key);
        }
        cx.allow_caching(None);
        Ok(ModelInfo {
            takes_images: provider.takes_images(model),
            context_window: provider.context_window(model).or(Some(CONTEXT_WINDOW)),
            retry_policy: Some(provider.retry_policy.to_json()),
            extra,
            config,
        })
    }

    async fn open(_: &Callback, cx: &Context, mut request: Request) -> Result<Callback> {
        let (provider, call) = (Self::provider(&request.config)?, &mut request.config);
        provider.fill_defaults(call);
        // The log keeps what was asked for, since the session may move on to a model that takes it.
        call.reasoning_effort = reasoning::fitted_effort(provider, call);
        call.max_tokens = call.max_tokens.map(|asked| asked.min(provider.output_limit(&call.model)));
        provider.open(cx, &request).await
    }
}

impl llm::chunks::Guest for PiAi {
    async fn next(via: &Callback, cx: &Context) -> Result<Vec<Chunk>> {
        dsh_llm_wire::next(via, cx).await
    }
}
