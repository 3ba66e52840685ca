use crate::compat::Compat;
use crate::known;
use dsh_llm_wire::DEFAULT_IDLE_TIMEOUT_MS;
use dsh_model_catalogue::{self as catalogue, Prices};
use dsh_retry_policy::RetryPolicy;
use dsh_sdk::prelude::*;
use std::collections::BTreeMap;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// By the name that requests use. A well-known name has defaults for `api`, `baseURL` and `apiKeyEnv`.
    #[schemars(extend("allOf" = [known::defaults()]))]
    pub providers: BTreeMap<String, Provider>,
    /// The providers that work by name without being configured, as far as the row's grants allow.
    pub built_in_providers: Vec<Address>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Address {
    pub name: String,
    pub api: String,
    #[serde(rename = "baseURL")]
    pub base_url: String,
    /// Empty for no key.
    pub api_key_env: String,
}

impl Default for Config {
    fn default() -> Self {
        let address = |known: &known::KnownProvider| Address {
            name: known.name.into(),
            api: known.api.into(),
            base_url: known.base_url.into(),
            api_key_env: known.key.into(),
        };
        Self { providers: BTreeMap::new(), built_in_providers: known::KNOWN.iter().map(address).collect() }
    }
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Provider {
    #[serde(skip)]
    pub known: Option<&'static known::KnownProvider>,
    #[serde(skip)]
    pub is_built_in: bool,
    /// The protocol: `openai-completions`, which is the default, `openai-responses` or `anthropic-messages`.
    pub api: Option<String>,
    /// What comes before the protocol's path, such as `http://127.0.0.1:8080/v1`.
    #[serde(rename = "baseURL")]
    pub base_url: Option<String>,
    /// The name of the secret that holds the API key. If absent or empty, no key is sent.
    pub api_key_env: Option<String>,
    /// For people who read the config.
    pub display_name: Option<String>,
    /// The models to list. Other ids can be used all the same.
    pub models: Vec<Model>,
    /// Further entries of `models`, by id.
    pub model_overrides: BTreeMap<String, Model>,
    /// How the server departs from the usual.
    pub compat: Compat,
    /// In tokens, for models that state none. It overrides the catalogue.
    #[schemars(range(min = 1))]
    pub default_context_window: Option<u64>,
    /// The longest reply, for `anthropic-messages` where neither the request nor the model sets a limit.
    #[schemars(range(min = 1))]
    pub default_max_tokens: u64,
    /// Sent with every request. Not for keys.
    pub headers: BTreeMap<String, String>,
    /// The reasoning effort of requests that name none.
    pub reasoning: Option<String>,
    /// In tokens, by effort, for models that think to a budget.
    pub thinking_budgets: BTreeMap<String, u64>,
    /// How long the server should cache prompts.
    pub cache_retention: CacheRetention,
    /// How long the server may stay silent.
    #[schemars(range(min = 1))]
    pub stream_idle_timeout_ms: u64,
    /// Which failures are retried, and how.
    pub retry_policy: RetryPolicy,
    #[schemars(extend("x-dsh-unused" = "replies always come as server-sent events"))]
    pub transport: Option<String>,
    #[schemars(extend("x-dsh-unused" = "the only time limit is streamIdleTimeoutMs"))]
    pub timeout_ms: Option<u64>,
    #[schemars(extend("x-dsh-unused" = "no WebSocket is used"))]
    pub websocket_connect_timeout_ms: Option<u64>,
    /// For models that state no `input`. It overrides the catalogue.
    pub default_input: Option<Vec<String>>,
    #[schemars(extend("x-dsh-unused" = "images are scaled when they are stored"))]
    pub max_request_image_bytes: Option<u64>,
    #[schemars(extend("x-dsh-unused" = "images are scaled when they are stored"))]
    pub request_image_pixel_budget: Option<u64>,
    #[schemars(extend("x-dsh-unused" = "images are scaled when they are stored"))]
    pub request_image_max_bytes: Option<u64>,
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CacheRetention {
    None,
    Short,
    Long,
}

impl Default for Provider {
    fn default() -> Self {
        Self {
            known: None,
            is_built_in: false,
            api: None,
            base_url: None,
            api_key_env: None,
            display_name: None,
            models: Vec::new(),
            model_overrides: BTreeMap::new(),
            compat: Compat::default(),
            default_context_window: None,
            // This is the largest limit that every Claude since 3.7 accepts.
            default_max_tokens: 32_000,
            headers: BTreeMap::new(),
            reasoning: None,
            thinking_budgets: BTreeMap::new(),
            cache_retention: CacheRetention::Short,
            stream_idle_timeout_ms: DEFAULT_IDLE_TIMEOUT_MS,
            retry_policy: RetryPolicy::default(),
            transport: None,
            timeout_ms: None,
            websocket_connect_timeout_ms: None,
            default_input: None,
            max_request_image_bytes: None,
            request_image_pixel_budget: None,
            request_image_max_bytes: None,
        }
    }
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Model {
    /// As the server spells it. In `modelOverrides`, the key is the id.
    #[serde(default)]
    pub id: String,
    /// For people who read the config.
    pub name: Option<String>,
    /// In tokens.
    pub context_window: Option<u64>,
    /// The longest reply, for requests that set no limit.
    pub max_tokens: Option<u64>,
    /// The efforts that it takes. If absent, any effort is passed on.
    pub reasoning_efforts: Option<Efforts>,
    /// Such as `[text, image]`.
    pub input: Option<Vec<String>>,
    /// Overrides the catalogue's prices.
    pub cost: Option<Prices>,
    /// Overrides the provider's, field by field.
    #[serde(default)]
    pub compat: Compat,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Efforts {
    /// `false` for a model that does not reason.
    Any(bool),
    /// Each with the server's word for it; null sends no word.
    Listed(BTreeMap<String, Option<String>>),
}

impl Provider {
    /// Merges `modelOverrides` into the models, and applies the defaults of a well-known provider with this name.
    pub fn apply_defaults(&mut self, name: &str) {
        let overrides = std::mem::take(&mut self.model_overrides);
        self.models.extend(overrides.into_iter().map(|(id, model)| Model { id, ..model }));
        self.known = known::find(name);
        let Some(known) = self.known else { return };
        let compat = &mut self.compat;
        compat.thinking_format = compat.thinking_format.or(known.thinking_format);
        compat.allow_empty_signature.get_or_insert(known.wants_reasoning);
    }

    /// Whether this is one of these well-known providers.
    pub fn is(&self, names: &[&str]) -> bool {
        self.known.is_some_and(|known| names.contains(&known.name))
    }

    pub fn model(&self, id: &str) -> Option<&Model> {
        self.models.iter().find(|model| model.id == id)
    }

    pub fn catalogued(&self, model: &str) -> Option<&'static catalogue::Model> {
        catalogue::find(self.known?.models, model)
    }

    pub fn context_window(&self, model: &str) -> Option<u64> {
        let stated = self.model(model).and_then(|model| model.context_window).or(self.default_context_window);
        stated.or(self.catalogued(model).map(|model| model.context_window)).or_else(|| self.known?.context_window)
    }

    /// The catalogue's limit holds only for a model whose config states none.
    pub fn output_limit(&self, model: &str) -> u64 {
        let is_stated = self.model(model).is_some_and(|model| model.max_tokens.is_some());
        self.catalogued(model).filter(|_| !is_stated).map_or(u64::MAX, |model| model.output_limit)
    }

    pub fn takes_images(&self, model: &str) -> bool {
        match self.model(model).and_then(|model| model.input.as_ref()).or(self.default_input.as_ref()) {
            Some(inputs) => inputs.iter().any(|input| input == "image"),
            None => {
                let is_usual = self.is(&["anthropic", "gemini", "google", "openai"]);
                self.catalogued(model).map_or(is_usual, |model| model.takes_images)
            }
        }
    }

    pub fn prices(&self, model: &str) -> Vec<Prices> {
        if let Some(stated) = self.model(model).and_then(|model| model.cost) {
            return vec![stated];
        }
        // Anthropic charges twice the price of input for what it keeps an hour.
        let is_long = matches!(self.cache_retention, CacheRetention::Long) && known::claude_version(model).is_some();
        let tiers = self.catalogued(model).map_or(&[][..], |model| model.prices).iter();
        tiers
            .map(|tier| if is_long { Prices { cache_write: Some(2.0 * tier.input), ..*tier } } else { *tier })
            .collect()
    }

    /// Returns the model's setting, or else the provider's.
    pub fn compat<T>(&self, model: &str, setting: impl Fn(&Compat) -> Option<T>) -> Option<T> {
        self.model(model).and_then(|model| setting(&model.compat)).or_else(|| setting(&self.compat))
    }
}
