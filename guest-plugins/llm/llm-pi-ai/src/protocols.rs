//! Turns a provider's config into the options of its protocol.

use crate::compat::{Compat, MaxTokensField};
use crate::config::{CacheRetention, Efforts, Provider};
use crate::known::{self, COMPLETIONS};
use crate::reasoning;
use dsh_anthropic_messages::{self as messages, Caching};
use dsh_chat_completions::{self as completions, Dialect};
use dsh_llm_wire::{Encoding, Endpoint};
use dsh_openai_responses as responses;
use dsh_sdk::host::http;
use dsh_sdk::llm::{CallConfig, Request};
use dsh_sdk::prelude::*;
use serde_json::Value;

impl Provider {
    /// Opens a request. The config is checked only here, so that a misconfigured provider does not stop runs that use
    /// another.
    pub async fn open(&self, cx: &Context, request: &Request) -> Result<Callback> {
        let call = &request.config;
        match self.api.as_deref().unwrap_or(COMPLETIONS) {
            COMPLETIONS => {
                let endpoint = self.endpoint::<completions::Messages>(call)?;
                completions::open(cx, endpoint, self.dialect(&call.model), &self.fields(call)?, request).await
            }
            messages::API => {
                let endpoint = self.endpoint::<messages::Messages>(call)?;
                let takes_unsigned = self.compat(&call.model, |compat| compat.allow_empty_signature) == Some(true);
                messages::open(cx, endpoint, takes_unsigned, &self.messages_options(call)?, request).await
            }
            responses::API => {
                let endpoint = self.endpoint::<responses::Input>(call)?;
                let system_role = self.system_role(&call.model, true);
                responses::open(cx, endpoint, system_role, &self.responses_options(call)?, request).await
            }
            other => {
                let choices = format!("{COMPLETIONS}, {} or {}", responses::API, messages::API);
                Err(Error::config(format!("the provider {:?} has \"api: {other}\"; use {choices}", call.provider)))
            }
        }
    }

    fn endpoint<E: Encoding>(&self, call: &CallConfig) -> Result<Endpoint> {
        let base_url = self.base_url.as_deref().filter(|url| !url.trim().is_empty()).ok_or_else(|| {
            let name = &call.provider;
            Error::config(format!("the provider {name:?} needs a baseURL, such as http://127.0.0.1:8080/v1"))
        })?;
        if self.is_built_in {
            // Its key is granted as optional, so the host would send the conversation without one.
            http::check(base_url, self.api_key_env.as_deref())?;
        }
        let mut endpoint = Endpoint::new::<E>(base_url, self.api_key_env.as_deref(), self.stream_idle_timeout_ms);
        endpoint.headers.extend(self.headers.clone());
        endpoint.takes_images = self.takes_images(&call.model);
        endpoint.prices = self.prices(&call.model);
        endpoint.truncation_remedy = if self.is(&["ollama"]) || base_url.contains(":11434") {
            Some(
                "start Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more, and set the provider's defaultContextWindow to match",
            )
        } else if self.is(&["llama.cpp", "lmstudio", "vllm"]) {
            Some("load the model with a longer context, and set the provider's defaultContextWindow to match")
        } else {
            None
        };
        Ok(endpoint)
    }

    /// The further fields of a chat completion's body.
    fn fields(&self, call: &CallConfig) -> Result<Vec<(&'static str, Value)>> {
        const KWARGS: &str = "chat_template_kwargs";
        let mut fields = reasoning::fields(self, call)?;
        if let Some(mut kwargs) = self.compat(&call.model, |compat| compat.chat_template_kwargs.clone()) {
            let for_effort = fields.pop_if(|(name, _)| *name == KWARGS);
            kwargs.extend(for_effort.and_then(|(_, value)| value.as_object().cloned()).unwrap_or_default());
            fields.push((KWARGS, kwargs.into()));
        }
        Ok(fields)
    }

    fn system_role(&self, model: &str, developer_by_default: bool) -> &'static str {
        let is_developer = self.compat(model, |compat| compat.supports_developer_role).unwrap_or(developer_by_default);
        if is_developer { "developer" } else { "system" }
    }

    fn caching(&self, model: &str) -> Caching {
        let can_be_long = self.compat(model, |compat| compat.supports_long_cache_retention) != Some(false);
        match self.cache_retention {
            CacheRetention::None => Caching::Off,
            CacheRetention::Long if can_be_long => Caching::OneHour,
            CacheRetention::Short | CacheRetention::Long => Caching::FiveMinutes,
        }
    }

    fn dialect(&self, model: &str) -> Dialect {
        let flag = |setting: fn(&Compat) -> Option<bool>| self.compat(model, setting);
        let needs_reasoning =
            flag(|compat| compat.requires_reasoning_content_on_assistant_messages).unwrap_or_else(|| {
                self.known.is_some_and(|known| known.wants_reasoning)
                    || self.catalogued(model).is_some_and(|model| model.needs_reasoning)
            });
        let is_mistral = self.is(&["mistral"]);
        let marks_cache = self.compat(model, |compat| compat.cache_control_format).is_some()
            || self.is(&["openrouter"]) && model.contains("anthropic/");
        Dialect {
            system_role: self.system_role(model, false),
            max_tokens_field: match self.compat(model, |compat| compat.max_tokens_field) {
                Some(MaxTokensField::MaxCompletionTokens) => "max_completion_tokens",
                None if self.is(&["openai"]) || known::is_reasoning_gpt(model) => "max_completion_tokens",
                Some(MaxTokensField::MaxTokens) | None => "max_tokens",
            },
            asks_for_usage: flag(|compat| compat.supports_usage_in_streaming).unwrap_or(!is_mistral),
            names_results: flag(|compat| compat.requires_tool_result_name) == Some(true),
            replays_any_reasoning: needs_reasoning,
            sends_empty_reasoning: needs_reasoning,
            needs_done: false,
            inlines_reasoning: flag(|compat| compat.requires_thinking_as_text) == Some(true),
            needs_reply_after_results: flag(|compat| compat.requires_assistant_after_tool_result).unwrap_or(is_mistral),
            needs_short_ids: is_mistral,
            needs_signatures: self.is(&["gemini", "google"]),
            cache_control: match self.caching(model) {
                Caching::FiveMinutes if marks_cache => Some(r#"{"type":"ephemeral"}"#),
                Caching::OneHour if marks_cache => Some(r#"{"type":"ephemeral","ttl":"1h"}"#),
                _ => None,
            },
        }
    }

    fn messages_options(&self, call: &CallConfig) -> Result<messages::Options> {
        let by_default = known::claude_version(&call.model).is_none_or(|version| version < (4, 7));
        Ok(messages::Options {
            thinking: reasoning::thinking(self, call)?,
            caching: self.caching(&call.model),
            max_tokens: self.default_max_tokens.min(self.output_limit(&call.model)),
            takes_temperature: self.compat(&call.model, |compat| compat.supports_temperature).unwrap_or(by_default),
        })
    }

    fn responses_options(&self, call: &CallConfig) -> Result<responses::Options> {
        let is_reasoning_model = match self.model(&call.model).and_then(|model| model.reasoning_efforts.as_ref()) {
            Some(efforts) => !matches!(efforts, Efforts::Any(false)),
            None => {
                self.catalogued(&call.model).map_or(!known::is_non_reasoning_gpt(&call.model), |model| model.reasons)
            }
        };
        let caching = self.caching(&call.model);
        let (sends_cache_key, extends_cache) = (caching != Caching::Off, caching == Caching::OneHour);
        Ok(responses::Options {
            is_reasoning_model,
            effort: reasoning::responses_effort(self, call)?,
            sends_cache_key,
            extends_cache,
        })
    }
}
