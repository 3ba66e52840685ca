//! The ways in which a server departs from its protocol.

use dsh_sdk::prelude::*;
use serde_json::Value;

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Compat {
    /// Send the system prompt in the role `developer`. Default: only for `openai-responses`.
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
    /// Whether `cacheRetention: long` may be asked for. Default: true.
    pub supports_long_cache_retention: Option<bool>,
    /// Ask for adaptive thinking instead of a budget. Default: for Claude 4.6 and later.
    pub force_adaptive_thinking: Option<bool>,
    /// Whether `anthropic-messages` may send a temperature. Default: except to Claude 4.7 and later.
    pub supports_temperature: Option<bool>,
    /// Send thinking back even without a signature. Default: false.
    pub allow_empty_signature: Option<bool>,
    /// Without effect, since `strict` is never sent.
    pub supports_strict_tools: Option<bool>,
    /// Without effect, since no tool carries a cache breakpoint.
    pub supports_cache_control_on_tools: Option<bool>,
    /// Without effect, since eager streaming is never asked for.
    pub supports_eager_tool_input_streaming: Option<bool>,
    /// Ignored.
    pub cache_control_format: Option<String>,
    /// Ignored.
    pub chat_template_kwargs: Option<Value>,
    /// Ignored.
    pub requires_assistant_after_tool_result: Option<bool>,
    /// Ignored.
    pub requires_thinking_as_text: Option<bool>,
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
