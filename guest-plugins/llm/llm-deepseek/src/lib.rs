//! The provider `deepseek-official`.

use dsh_chat_completions::{self as completions, Dialect, Messages};
use dsh_llm_wire::{self as wire, Endpoint};
use dsh_model_catalogue::{self as catalogue, Prices, tables};
use dsh_retry_policy::RetryPolicy;
use dsh_sdk::host::env;
use dsh_sdk::llm::{self, CallConfig, Chunk, ModelInfo, ProviderInfo, Request};
use dsh_sdk::prelude::*;
use serde_json::{Value, json};

const PROVIDER: &str = "deepseek-official";
const PUBLIC_URL: &str = "https://api.deepseek.com";
const MODELS: [&str; 2] = ["deepseek-flash", "deepseek-v4-pro"];

struct DeepSeek {
    config: Config,
    base_url: String,
    endpoint: Endpoint,
}
export!(DeepSeek: llm::adapter, llm::chunks);

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Config {
    /// The name of the secret that holds the API key.
    api_key_env: String,
    /// If absent, `DEEPSEEK_BASE_URL`, or else the public API.
    #[serde(rename = "baseURL")]
    base_url: Option<String>,
    /// `disabled` refuses every reasoning effort but `off`.
    thinking: Thinking,
    /// For requests that name none: `off`, `low`, `high` or `max`. If absent, `high` unless thinking is disabled.
    reasoning_effort: Option<String>,
    /// The longest reply, for requests and models that set no limit.
    #[schemars(range(min = 1))]
    max_tokens: u64,
    /// In tokens, for models that state none.
    #[schemars(range(min = 1))]
    default_context_window: u64,
    /// The models to list. Other ids can be used all the same.
    models: Vec<Model>,
    /// How long the server may stay silent.
    #[schemars(range(min = 1))]
    stream_idle_timeout_ms: u64,
    /// Which failures are retried, and how.
    retry_policy: RetryPolicy,
    #[schemars(extend("x-dsh-unused" = "images are sent inline"))]
    max_request_files_bytes: Option<u64>,
    #[schemars(extend("x-dsh-unused" = "images are sent inline"))]
    max_inline_request_image_bytes: Option<u64>,
    #[schemars(extend("x-dsh-unused" = "compaction drops old images"))]
    max_images_per_request: Option<u64>,
    #[schemars(extend("x-dsh-unused" = "images are sent inline"))]
    image_offload_byte_quantum: Option<u64>,
    #[schemars(extend("x-dsh-unused" = "images are sent inline"))]
    inline_image_offload_byte_quantum: Option<u64>,
    #[schemars(extend("x-dsh-unused" = "images are sent inline"))]
    image_offload_count_quantum: Option<u64>,
    #[schemars(extend("x-dsh-unused" = "images are sent inline"))]
    files_api_timeout_ms: Option<u64>,
    #[schemars(extend("x-dsh-unused" = "images are sent inline"))]
    file_expires_after_seconds: Option<u64>,
    #[schemars(extend("x-dsh-unused" = "images are sent inline"))]
    file_refresh_margin_seconds: Option<u64>,
    #[schemars(extend("x-dsh-unused" = "images are sent inline"))]
    file_quota_cleanup_batch: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Thinking {
    Enabled,
    Disabled,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Model {
    /// As the API spells it.
    id: String,
    /// For people who read the config.
    name: Option<String>,
    /// Likewise.
    description: Option<String>,
    /// In tokens.
    context_window: Option<u64>,
    /// The longest reply, for requests that set no limit.
    max_tokens: Option<u64>,
    /// Such as `[text, image]`. If absent, the catalogue decides, or else whether its id has `vision`.
    input_modalities: Option<Vec<String>>,
    /// Overrides the catalogue's prices.
    cost: Option<Prices>,
    #[schemars(extend("x-dsh-unused" = "images are scaled when they are stored"))]
    image_pixel_budget: Option<u64>,
    #[schemars(extend("x-dsh-unused" = "images are scaled when they are stored"))]
    image_max_bytes: Option<u64>,
    #[schemars(extend("x-dsh-unused" = "images are scaled when they are stored"))]
    image_detail: Option<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            api_key_env: "DEEPSEEK_API_KEY".into(),
            base_url: None,
            thinking: Thinking::Enabled,
            reasoning_effort: None,
            max_tokens: 256_000,
            default_context_window: 1_000_000,
            models: MODELS.map(|id| Model { id: id.into(), ..Model::default() }).into(),
            stream_idle_timeout_ms: wire::DEFAULT_IDLE_TIMEOUT_MS,
            retry_policy: RetryPolicy::default(),
            max_request_files_bytes: None,
            max_inline_request_image_bytes: None,
            max_images_per_request: None,
            image_offload_byte_quantum: None,
            inline_image_offload_byte_quantum: None,
            image_offload_count_quantum: None,
            files_api_timeout_ms: None,
            file_expires_after_seconds: None,
            file_refresh_margin_seconds: None,
            file_quota_cleanup_batch: None,
        }
    }
}

impl Config {
    fn model(&self, id: &str) -> Option<&Model> {
        self.models.iter().find(|model| model.id == id)
    }

    fn takes_images(&self, model: &str) -> bool {
        let stated = self.model(model).and_then(|model| model.input_modalities.as_ref());
        let by_default = catalogued(model).map_or(model.contains("vision"), |known| known.takes_images);
        stated.map_or(by_default, |inputs| inputs.iter().any(|input| input == "image"))
    }

    fn prices(&self, model: &str) -> Vec<Prices> {
        let stated = self.model(model).and_then(|model| model.cost);
        stated.map_or_else(|| catalogued(model).map_or(&[][..], |known| known.prices).into(), |prices| vec![prices])
    }

    fn default_effort(&self) -> &str {
        self.reasoning_effort.as_deref().unwrap_or(if self.thinking == Thinking::Enabled { "high" } else { "off" })
    }

    fn fill_defaults(&self, call: &mut CallConfig) {
        call.reasoning_effort.get_or_insert_with(|| self.default_effort().into());
        call.max_tokens.get_or_insert(self.model(&call.model).and_then(|m| m.max_tokens).unwrap_or(self.max_tokens));
    }

    /// Returns the fields of the request's body that ask for this effort.
    fn reasoning_fields(&self, effort: &str) -> Result<Vec<(&'static str, Value)>> {
        let remedy = match (effort, self.thinking) {
            ("off", _) => return Ok(vec![("thinking", json!({"type": "disabled"}))]),
            ("low" | "high" | "max", Thinking::Enabled) => {
                return Ok(vec![("thinking", json!({"type": "enabled"})), ("reasoning_effort", effort.into())]);
            }
            (_, Thinking::Enabled) => "use off, low, high or max",
            (_, Thinking::Disabled) => "its config says \"thinking: disabled\", so use off",
        };
        let message = format!("{PROVIDER} does not take the reasoning effort {effort:?}; {remedy}");
        Err(Error::new("UNSUPPORTED_REASONING_EFFORT", message))
    }
}

fn catalogued(model: &str) -> Option<&'static catalogue::Model> {
    // The API serves this id as an alias.
    catalogue::find(tables::DEEPSEEK, if model == "deepseek-v4-flash" { "deepseek-flash" } else { model })
}

impl Plugin for DeepSeek {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        config.reasoning_fields(config.default_effort())?;
        let chosen = [config.base_url.clone(), env::get("DEEPSEEK_BASE_URL")];
        let base_url = chosen.iter().flatten().find(|url| !url.trim().is_empty()).map_or(PUBLIC_URL, String::as_str);
        let endpoint = Endpoint::new::<Messages>(base_url, Some(&config.api_key_env), config.stream_idle_timeout_ms);
        let models = config.models.iter().map(|model| model.id.clone()).collect();
        let mut extra = None;
        dsh_sdk::extra::set(&mut extra, "keyName", config.api_key_env.as_str());
        let adapter = Callback::new(&cx, llm::adapter::NAME, Self { base_url: base_url.into(), config, endpoint })?;
        llm::registry::register(&cx, ProviderInfo { name: PROVIDER.into(), models, extra }, adapter).await
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(dsh_sdk::attachments::attachments::NAME);
    }
}

impl llm::adapter::Guest for DeepSeek {
    async fn describe(via: &Callback, cx: &Context, mut call: CallConfig) -> Result<ModelInfo> {
        let Self { config, base_url, .. } = &*via.target::<Self>()?;
        config.fill_defaults(&mut call);
        let stated = config.model(&call.model).and_then(|model| model.context_window);
        let mut extra = catalogue::info_extra(catalogued(&call.model), &config.prices(&call.model));
        wire::note_missing_key(&mut extra, base_url, &config.api_key_env);
        cx.allow_caching(None);
        Ok(ModelInfo {
            takes_images: config.takes_images(&call.model),
            extra,
            config: call,
            context_window: stated.or(Some(config.default_context_window)),
            retry_policy: Some(config.retry_policy.to_json()),
        })
    }

    async fn open(via: &Callback, cx: &Context, mut request: Request) -> Result<Callback> {
        let Self { config, endpoint, .. } = &*via.target::<Self>()?;
        config.fill_defaults(&mut request.config);
        let purpose = request.purpose.as_deref();
        let effort = request.config.reasoning_effort.as_deref().filter(|_| purpose != Some("session-title"));
        let fields = config.reasoning_fields(effort.unwrap_or("off"))?;

        let mut endpoint = endpoint.clone();
        endpoint.takes_images = config.takes_images(&request.config.model);
        endpoint.prices = config.prices(&request.config.model);
        if let Some(session) = request.session.as_ref().filter(|id| id.bytes().all(|byte| byte.is_ascii_graphic())) {
            endpoint.headers.push(("x-deepseek-harness-session-id".into(), session.clone()));
        }
        if purpose == Some("compaction") {
            endpoint.headers.push(("x-deepseek-harness-compact".into(), "1".into()));
        }
        let dialect = Dialect {
            replays_any_reasoning: true,
            sends_empty_reasoning: true,
            needs_done: true,
            ..Dialect::default()
        };
        completions::open(cx, endpoint, dialect, &fields, &request).await
    }
}

impl llm::chunks::Guest for DeepSeek {
    async fn next(via: &Callback, cx: &Context) -> Result<Vec<Chunk>> {
        wire::next(via, cx).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn efforts_become_fields_or_are_refused() {
        let enabled = Config::default();
        let disabled = Config { thinking: Thinking::Disabled, ..Config::default() };
        let thinks = vec![("thinking", json!({"type": "enabled"})), ("reasoning_effort", json!("high"))];
        assert_eq!(enabled.reasoning_fields(enabled.default_effort()), Ok(thinks));
        let does_not = vec![("thinking", json!({"type": "disabled"}))];
        assert_eq!(disabled.reasoning_fields(disabled.default_effort()), Ok(does_not));
        assert!(enabled.reasoning_fields("medium").unwrap_err().is("UNSUPPORTED_REASONING_EFFORT"));
        assert!(disabled.reasoning_fields("low").unwrap_err().message.contains("thinking: disabled"));
    }

    #[test]
    fn max_tokens_comes_from_the_request_then_the_model_then_the_row() {
        let config: Config = serde_json::from_value(json!({"models": [{"id": "small", "maxTokens": 9}]})).unwrap();
        for (model, asked, expected) in [("small", Some(1), 1), ("small", None, 9), ("unlisted", None, 256_000)] {
            let mut call = CallConfig { max_tokens: asked, ..CallConfig::new(PROVIDER, model) };
            config.fill_defaults(&mut call);
            assert_eq!(call.max_tokens, Some(expected));
        }
    }
}
