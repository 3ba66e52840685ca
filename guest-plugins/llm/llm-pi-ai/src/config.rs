use dsh_chat_completions::{DEFAULT_IDLE_TIMEOUT_MS, Dialect};
use dsh_retry_policy::RetryPolicy;
use dsh_sdk::prelude::*;
use std::collections::BTreeMap;

pub const API: &str = "openai-completions";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// By the name that requests use.
    pub providers: BTreeMap<String, Provider>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Provider {
    /// The protocol. Only `openai-completions` can be used.
    pub api: String,
    /// What comes before `/chat/completions`, such as `http://127.0.0.1:8080/v1`.
    #[serde(rename = "baseURL")]
    pub base_url: Option<String>,
    /// The name of the secret that holds the API key. If absent, no key is sent.
    pub api_key_env: Option<String>,
    /// For people who read the config.
    pub display_name: Option<String>,
    /// The models to list. Other ids can be used all the same.
    pub models: Vec<Model>,
    /// How the server departs from the usual.
    pub compat: Compat,
    /// In tokens, for models that state none.
    #[schemars(range(min = 1))]
    pub default_context_window: u64,
    /// Sent with every request. Not for keys.
    pub headers: BTreeMap<String, String>,
    /// The reasoning effort of requests that name none.
    pub reasoning: Option<String>,
    /// How long the server may stay silent.
    #[schemars(range(min = 1))]
    pub stream_idle_timeout_ms: u64,
    /// Which failures are retried, and how.
    pub retry_policy: RetryPolicy,
}

impl Default for Provider {
    fn default() -> Self {
        Self {
            api: API.into(),
            base_url: None,
            api_key_env: None,
            display_name: None,
            models: Vec::new(),
            compat: Compat::default(),
            default_context_window: 262_144,
            headers: BTreeMap::new(),
            reasoning: None,
            stream_idle_timeout_ms: DEFAULT_IDLE_TIMEOUT_MS,
            retry_policy: RetryPolicy::default(),
        }
    }
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Model {
    /// As the server spells it.
    pub id: String,
    /// For people who read the config.
    pub name: Option<String>,
    /// In tokens.
    pub context_window: Option<u64>,
    /// The longest reply, for requests that set no limit.
    pub max_tokens: Option<u64>,
    /// The efforts that it takes. If absent, any effort is passed on.
    pub reasoning_efforts: Option<Efforts>,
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

#[derive(Clone, Copy, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Compat {
    /// Send the system prompt in the role `developer`. Default: false.
    pub supports_developer_role: Option<bool>,
    /// Whether `reasoning_effort` may be sent. Default: true.
    pub supports_reasoning_effort: Option<bool>,
    /// Whether `stream_options` may be sent. Default: true.
    pub supports_usage_in_streaming: Option<bool>,
    /// Without effect, since `store` is never sent.
    pub supports_store: Option<bool>,
    /// Without effect, since `strict` is never sent.
    pub supports_strict_mode: Option<bool>,
    /// The field that limits a reply. Default: `max_tokens`.
    pub max_tokens_field: Option<MaxTokensField>,
    /// Name the tool in each result. Default: false.
    pub requires_tool_result_name: Option<bool>,
    /// Send `reasoning_content` with every earlier reply, even if empty. Default: false.
    pub requires_reasoning_content_on_assistant_messages: Option<bool>,
    /// How to ask for a reasoning effort. Default: `openai`.
    pub thinking_format: Option<ThinkingFormat>,
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MaxTokensField {
    MaxTokens,
    MaxCompletionTokens,
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ThinkingFormat {
    Openai,
    Deepseek,
    Openrouter,
    Qwen,
    QwenChatTemplate,
}

impl Provider {
    pub fn model(&self, id: &str) -> Option<&Model> {
        self.models.iter().find(|model| model.id == id)
    }

    /// The model's setting, or else the provider's.
    pub fn compat<T>(&self, model: &str, setting: impl Fn(&Compat) -> Option<T>) -> Option<T> {
        self.model(model).and_then(|model| setting(&model.compat)).or_else(|| setting(&self.compat))
    }

    pub fn dialect(&self, model: &str) -> Dialect {
        let flag = |setting: fn(&Compat) -> Option<bool>| self.compat(model, setting);
        let needs_reasoning = flag(|compat| compat.requires_reasoning_content_on_assistant_messages) == Some(true);
        Dialect {
            system_role: if flag(|compat| compat.supports_developer_role) == Some(true) {
                "developer"
            } else {
                "system"
            },
            max_tokens_field: match self.compat(model, |compat| compat.max_tokens_field) {
                Some(MaxTokensField::MaxCompletionTokens) => "max_completion_tokens",
                Some(MaxTokensField::MaxTokens) | None => "max_tokens",
            },
            asks_for_usage: flag(|compat| compat.supports_usage_in_streaming) != Some(false),
            names_results: flag(|compat| compat.requires_tool_result_name) == Some(true),
            replays_any_reasoning: needs_reasoning,
            sends_empty_reasoning: needs_reasoning,
            needs_done: false,
        }
    }
}
