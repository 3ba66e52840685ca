//! Asking for a reasoning effort, which every family of servers spells in its own way.

use crate::config::{Efforts, Provider, ThinkingFormat};
use dsh_sdk::llm::CallConfig;
use dsh_sdk::{Error, Result};
use serde_json::{Value, json};

/// The provider's effort, unless the model is known not to take it.
pub fn default_effort(provider: &Provider, model: &str) -> Option<String> {
    provider.reasoning.clone().filter(|effort| spell(provider, model, effort).is_ok())
}

/// The fields of the request's body that ask for the call's effort.
pub fn fields(provider: &Provider, call: &CallConfig) -> Result<Vec<(&'static str, Value)>> {
    let Some(effort) = call.reasoning_effort.as_deref() else { return Ok(Vec::new()) };
    let word = spell(provider, &call.model, effort)?;
    let thinks = effort != "off";
    let takes_word = provider.compat(&call.model, |compat| compat.supports_reasoning_effort) != Some(false);
    let plain = word.filter(|_| takes_word).map(|word| ("reasoning_effort", word.into()));
    Ok(match provider.compat(&call.model, |compat| compat.thinking_format).unwrap_or(ThinkingFormat::Openai) {
        ThinkingFormat::Openai => plain.into_iter().collect(),
        ThinkingFormat::Deepseek => {
            let switch = ("thinking", json!({"type": if thinks { "enabled" } else { "disabled" }}));
            std::iter::once(switch).chain(plain.filter(|_| thinks)).collect()
        }
        ThinkingFormat::Openrouter if thinks && word.is_none() => vec![("reasoning", json!({"enabled": true}))],
        ThinkingFormat::Openrouter => vec![("reasoning", json!({"effort": word.unwrap_or("none")}))],
        ThinkingFormat::Qwen => vec![("enable_thinking", thinks.into())],
        ThinkingFormat::QwenChatTemplate => vec![("chat_template_kwargs", json!({"enable_thinking": thinks}))],
    })
}

/// The server's word for an effort, if it has one.
fn spell<'a>(provider: &'a Provider, model: &str, effort: &'a str) -> Result<Option<&'a str>> {
    let choices = match provider.model(model).and_then(|model| model.reasoning_efforts.as_ref()) {
        None | Some(Efforts::Any(_)) if effort == "off" => return Ok(None),
        None | Some(Efforts::Any(true)) => return Ok(Some(effort)),
        Some(Efforts::Any(false)) => "off".into(),
        Some(Efforts::Listed(words)) => match words.get(effort) {
            Some(word) => return Ok(word.as_deref()),
            None => words.keys().map(String::as_str).collect::<Vec<_>>().join(", "),
        },
    };
    let message = format!("{model} does not take the reasoning effort {effort:?}; its reasoningEfforts are: {choices}");
    Err(Error::new("UNSUPPORTED_REASONING_EFFORT", message))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask(provider: Value, effort: &str) -> Result<Value> {
        let call = CallConfig { reasoning_effort: Some(effort.into()), ..CallConfig::new("p", "m") };
        Ok(fields(&serde_json::from_value(provider)?, &call)?.into_iter().collect())
    }

    #[test]
    fn each_format_has_its_spelling() {
        let cases = [
            ("openai", "low", json!({"reasoning_effort": "low"})),
            ("openai", "off", json!({})),
            ("deepseek", "max", json!({"thinking": {"type": "enabled"}, "reasoning_effort": "max"})),
            ("deepseek", "off", json!({"thinking": {"type": "disabled"}})),
            ("openrouter", "high", json!({"reasoning": {"effort": "high"}})),
            ("openrouter", "off", json!({"reasoning": {"effort": "none"}})),
            ("qwen", "low", json!({"enable_thinking": true})),
            ("qwen-chat-template", "off", json!({"chat_template_kwargs": {"enable_thinking": false}})),
        ];
        for (format, effort, expected) in cases {
            assert_eq!(ask(json!({"compat": {"thinkingFormat": format}}), effort), Ok(expected), "{format} {effort}");
        }
    }

    #[test]
    fn a_model_renames_and_limits_efforts_and_overrides_its_provider() {
        let model =
            json!({"id": "m", "reasoningEfforts": {"max": "ultra"}, "compat": {"supportsReasoningEffort": true}});
        let provider = json!({"models": [model], "compat": {"supportsReasoningEffort": false}});
        assert_eq!(ask(provider.clone(), "max"), Ok(json!({"reasoning_effort": "ultra"})));
        assert!(ask(provider, "low").unwrap_err().message.ends_with("are: max"));
    }

    #[test]
    fn the_default_skips_a_model_that_does_not_reason() {
        let provider = json!({"reasoning": "high", "models": [{"id": "plain", "reasoningEfforts": false}]});
        let provider = serde_json::from_value(provider).unwrap();
        assert_eq!(default_effort(&provider, "plain"), None);
        assert_eq!(default_effort(&provider, "other").as_deref(), Some("high"));
    }
}
