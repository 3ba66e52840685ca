//! The ways in which a server departs from its protocol.

use dsh_sdk::prelude::*;
use serde_json::{Map, Value};

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Compat {
    /// Send the system prompt in the role `developer`. Default: only for `openai-responses`.
    pub supports_developer_role: Option<bool>,
    /// Whether `reasoning_effort` may be sent. Default: true.
    pub supports_reasoning_effort: Option<bool>,
    /// Whether `stream_options` may be sent. Default: true.
    pub supports_usage_in_streaming: Option<bool>,
    #[schemars(extend("x-dsh-unused" = "chat completions never send `store`"))]
    pub supports_store: Option<bool>,
    #[schemars(extend("x-dsh-unused" = "strict mode is never asked for"))]
    pub supports_strict_mode: Option<bool>,
    /// The field that limits a reply. Default: `max_tokens`, except for OpenAI's reasoning models.
    pub max_tokens_field: Option<MaxTokensField>,
    /// Name the tool in each result. Default: false.
    pub requires_tool_result_name: Option<bool>,
    /// Send `reasoning_content` with every earlier reply, even if empty. Default: false.
    pub requires_reasoning_content_on_assistant_messages: Option<bool>,
    /// How to ask for a reasoning effort. Default: `openai`.
    pub thinking_format: Option<ThinkingFormat>,
    /// Whether `cacheRetention: long` may be asked for. Default: true.
    pub supports_long_cache_retention: Option<bool>,
    /// Ask for adaptive thinking instead of a budget. Default: for Claude 4.6 and later.
    pub force_adaptive_thinking: Option<bool>,
    /// Whether `anthropic-messages` may send a temperature. Default: except to Claude 4.7 and later.
    pub supports_temperature: Option<bool>,
    /// Send thinking back even without a signature. Default: false.
    pub allow_empty_signature: Option<bool>,
    #[schemars(extend("x-dsh-unused" = "strict mode is never asked for"))]
    pub supports_strict_tools: Option<bool>,
    #[schemars(extend("x-dsh-unused" = "no tool carries a cache breakpoint"))]
    pub supports_cache_control_on_tools: Option<bool>,
    #[schemars(extend("x-dsh-unused" = "eager streaming is never asked for"))]
    pub supports_eager_tool_input_streaming: Option<bool>,
    /// Mark cache breakpoints in a chat completion. Default: for Claude at OpenRouter.
    pub cache_control_format: Option<CacheControlFormat>,
    /// Sent as `chat_template_kwargs` in a chat completion.
    pub chat_template_kwargs: Option<Map<String, Value>>,
    /// Put a reply between a tool's result and a user's message. Default: for Mistral.
    pub requires_assistant_after_tool_result: Option<bool>,
    /// Send reasoning back inside the reply's text. Default: false.
    pub requires_thinking_as_text: Option<bool>,
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CacheControlFormat {
    Anthropic,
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
    Together,
    Zai,
}
