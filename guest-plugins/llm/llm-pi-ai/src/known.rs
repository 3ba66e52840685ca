//! The well-known providers, for which a name is enough config, and what a model's id tells about the model.

use crate::compat::ThinkingFormat::{self, *};
use dsh_anthropic_messages::API as MESSAGES;
use dsh_model_catalogue::{Model, tables::*};
use dsh_openai_responses::API as RESPONSES;
use serde_json::{Map, Value, json};

pub const COMPLETIONS: &str = "openai-completions";

const GEMINI_URL: &str = "https://generativelanguage.googleapis.com/v1beta/openai";

pub struct KnownProvider {
    pub name: &'static str,
    pub api: &'static str,
    pub base_url: &'static str,
    /// Empty for a local server.
    pub key: &'static str,
    pub models: &'static [Model],
    pub context_window: Option<u64>,
    pub thinking_format: Option<ThinkingFormat>,
    pub takes_effort: bool,
    /// Whether the provider needs its reasoning sent back with every reply, even if the reasoning is empty or unsigned.
    pub wants_reasoning: bool,
}

const fn known(
    name: &'static str,
    api: &'static str,
    base_url: &'static str,
    key: &'static str,
    models: &'static [Model],
) -> KnownProvider {
    let (context_window, thinking_format) = (None, None);
    KnownProvider {
        name,
        api,
        base_url,
        key,
        models,
        context_window,
        thinking_format,
        takes_effort: true,
        wants_reasoning: false,
    }
}

impl KnownProvider {
    const fn window(self, tokens: u64) -> Self {
        Self { context_window: Some(tokens), ..self }
    }

    const fn format(self, format: ThinkingFormat) -> Self {
        Self { thinking_format: Some(format), ..self }
    }

    const fn without_effort(self) -> Self {
        Self { takes_effort: false, ..self }
    }

    const fn with_reasoning(self) -> Self {
        Self { wants_reasoning: true, ..self }
    }
}

#[rustfmt::skip]
pub static KNOWN: &[KnownProvider] = &[
    known("anthropic", MESSAGES, "https://api.anthropic.com", "ANTHROPIC_API_KEY", ANTHROPIC).window(200_000),
    known("cerebras", COMPLETIONS, "https://api.cerebras.ai/v1", "CEREBRAS_API_KEY", CEREBRAS),
    known("deepseek", COMPLETIONS, "https://api.deepseek.com", "DEEPSEEK_API_KEY", DEEPSEEK).format(Deepseek).with_reasoning(),
    known("fireworks", MESSAGES, "https://api.fireworks.ai/inference", "FIREWORKS_API_KEY", FIREWORKS),
    known("gemini", COMPLETIONS, GEMINI_URL, "GEMINI_API_KEY", GOOGLE),
    known("google", COMPLETIONS, GEMINI_URL, "GEMINI_API_KEY", GOOGLE),
    known("groq", COMPLETIONS, "https://api.groq.com/openai/v1", "GROQ_API_KEY", GROQ),
    known("huggingface", COMPLETIONS, "https://router.huggingface.co/v1", "HF_TOKEN", HUGGINGFACE),
    known("kimi-coding", MESSAGES, "https://api.kimi.com/coding", "KIMI_API_KEY", KIMI_CODING).with_reasoning(),
    known("llama.cpp", COMPLETIONS, "http://127.0.0.1:8080/v1", "", &[]),
    known("lmstudio", COMPLETIONS, "http://127.0.0.1:1234/v1", "", &[]),
    known("minimax", MESSAGES, "https://api.minimax.io/anthropic", "MINIMAX_API_KEY", MINIMAX),
    known("minimax-cn", MESSAGES, "https://api.minimaxi.com/anthropic", "MINIMAX_CN_API_KEY", MINIMAX_CN),
    known("mistral", COMPLETIONS, "https://api.mistral.ai/v1", "MISTRAL_API_KEY", MISTRAL),
    known("moonshotai", COMPLETIONS, "https://api.moonshot.ai/v1", "MOONSHOT_API_KEY", MOONSHOTAI).format(Deepseek).without_effort(),
    known("moonshotai-cn", COMPLETIONS, "https://api.moonshot.cn/v1", "MOONSHOT_API_KEY", MOONSHOTAI_CN).format(Deepseek).without_effort(),
    known("nvidia", COMPLETIONS, "https://integrate.api.nvidia.com/v1", "NVIDIA_API_KEY", NVIDIA).without_effort(),
    known("ollama", COMPLETIONS, "http://127.0.0.1:11434/v1", "", &[]),
    known("openai", RESPONSES, "https://api.openai.com/v1", "OPENAI_API_KEY", OPENAI),
    known("openrouter", COMPLETIONS, "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", OPENROUTER).format(Openrouter),
    known("qwen", COMPLETIONS, "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY", QWEN_TOKEN_PLAN).format(Qwen),
    known("together", COMPLETIONS, "https://api.together.ai/v1", "TOGETHER_API_KEY", TOGETHER).format(Together).without_effort(),
    known("vercel-ai-gateway", MESSAGES, "https://ai-gateway.vercel.sh", "AI_GATEWAY_API_KEY", VERCEL_AI_GATEWAY),
    known("vllm", COMPLETIONS, "http://127.0.0.1:8000/v1", "", &[]),
    known("xai", COMPLETIONS, "https://api.x.ai/v1", "XAI_API_KEY", XAI).without_effort(),
    known("xiaomi", COMPLETIONS, "https://api.xiaomimimo.com/v1", "XIAOMI_API_KEY", XIAOMI).format(Deepseek).with_reasoning(),
    known("zai", COMPLETIONS, "https://api.z.ai/api/coding/paas/v4", "ZAI_API_KEY", ZAI).format(Zai).without_effort(),
    known("zai-coding-cn", COMPLETIONS, "https://open.bigmodel.cn/api/coding/paas/v4", "ZAI_CODING_CN_API_KEY", ZAI_CODING_CN).format(Zai).without_effort(),
];

pub fn find(name: &str) -> Option<&'static KnownProvider> {
    KNOWN.iter().find(|known| known.name == name)
}

/// A schema that gives each known provider its defaults. The launcher fills them in, so the row's grants see them too.
pub fn defaults() -> Value {
    let of = |known: &KnownProvider| {
        let fields = [("api", known.api), ("baseURL", known.base_url), ("apiKeyEnv", known.key)];
        let fields = fields.into_iter().filter(|(_, value)| !value.is_empty());
        let fields: Map<_, _> = fields.map(|(key, value)| (key.into(), json!({"default": value}))).collect();
        (known.name.to_owned(), json!({"properties": fields}))
    };
    json!({"properties": KNOWN.iter().map(of).collect::<Map<_, _>>()})
}

/// Returns the version in an id such as `claude-opus-4-6`, `claude-3-7-sonnet-20250219` or `anthropic/claude-opus-4.6`.
pub fn claude_version(model: &str) -> Option<(u8, u8)> {
    let words = model.split_once("claude-")?.1.split(['-', '.', '@', ':']);
    let mut numbers = words.map(|word| word.parse().ok()).skip_while(Option::is_none);
    Some((numbers.next()??, numbers.next().flatten().unwrap_or(0)))
}

/// Whether the id names one of OpenAI's models that don't reason.
pub fn is_non_reasoning_gpt(model: &str) -> bool {
    let model = model.rsplit('/').next().unwrap_or(model).trim_start_matches("ft:");
    ["gpt-3", "gpt-4", "chatgpt-", "gpt-5-chat"].iter().any(|start| model.starts_with(start))
}

/// Whether the id is OpenAI's own for a model that reasons. Such a model refuses `max_tokens`.
pub fn is_reasoning_gpt(model: &str) -> bool {
    let is_numbered =
        |prefix| model.strip_prefix(prefix).is_some_and(|rest: &str| rest.starts_with(|c: char| c.is_ascii_digit()));
    (is_numbered("gpt-") || is_numbered("o")) && !is_non_reasoning_gpt(model)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_name_brings_its_protocol_address_and_key() {
        for (name, expected) in [
            ("anthropic", ["anthropic-messages", "https://api.anthropic.com", "ANTHROPIC_API_KEY"]),
            ("openai", ["openai-responses", "https://api.openai.com/v1", "OPENAI_API_KEY"]),
            ("openrouter", ["openai-completions", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"]),
        ] {
            let schema = dsh_sdk::schema::of_config::<crate::config::Config>();
            let fields = &schema["properties"]["providers"]["allOf"][0]["properties"][name]["properties"];
            assert_eq!(["api", "baseURL", "apiKeyEnv"].map(|key| fields[key]["default"].clone()), expected);
        }
    }

    #[test]
    fn versions_are_read_from_ids() {
        for (model, version) in [
            ("claude-opus-4-6", Some((4, 6))),
            ("claude-sonnet-4-20250514", Some((4, 0))),
            ("claude-3-7-sonnet-20250219", Some((3, 7))),
            ("anthropic/claude-opus-4.7", Some((4, 7))),
            ("claude-sonnet-5", Some((5, 0))),
            ("claude-latest", None),
            ("MiniMax-M2.7", None),
        ] {
            assert_eq!(claude_version(model), version, "{model}");
        }
    }
}
