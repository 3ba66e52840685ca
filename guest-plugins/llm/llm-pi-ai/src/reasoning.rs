//! Asks for a reasoning effort, which every family of servers does in its own way.

use crate::compat::ThinkingFormat;
use crate::config::{Efforts, Provider};
use crate::known;
use dsh_anthropic_messages::Thinking;
use dsh_sdk::llm::CallConfig;
use dsh_sdk::{Error, Result};
use serde_json::{Value, json};

const BUDGETS: [(&str, u64); 6] =
    [("minimal", 1024), ("low", 2048), ("medium", 8192), ("high", 16_384), ("xhigh", 24_576), ("max", 30_976)];

/// Returns the provider's default effort, unless the model is known not to accept it.
pub fn default_effort(provider: &Provider, model: &str) -> Option<String> {
    provider.reasoning.clone().filter(|effort| server_effort(provider, model, effort).is_ok())
}

/// Returns the nearest effort that the catalogue says the model takes, or `None` if it does not reason. A model whose
/// config lists its efforts is left to that list.
pub fn fitted_effort(provider: &Provider, call: &CallConfig) -> Option<String> {
    let effort = call.reasoning_effort.as_deref()?;
    let is_listed = provider.model(&call.model).is_some_and(|model| model.reasoning_efforts.is_some());
    match provider.catalogued(&call.model).filter(|_| !is_listed) {
        Some(model) => model.reasons.then(|| model.nearest_effort(effort).into()),
        None => Some(effort.into()),
    }
}

/// Returns the fields of a chat completion's body that ask for the call's effort.
pub fn fields(provider: &Provider, call: &CallConfig) -> Result<Vec<(&'static str, Value)>> {
    let Some(effort) = call.reasoning_effort.as_deref() else { return Ok(Vec::new()) };
    let word = server_effort(provider, &call.model, effort)?;
    let thinks = effort != "off";
    let takes_word = provider.compat(&call.model, |compat| compat.supports_reasoning_effort);
    let takes_word = takes_word.or_else(|| provider.catalogued(&call.model)?.takes_effort);
    let takes_word = takes_word.unwrap_or(provider.known.is_none_or(|known| known.takes_effort));
    let plain = word.filter(|_| takes_word).map(|word| ("reasoning_effort", word.into()));
    Ok(match provider.compat(&call.model, |compat| compat.thinking_format).unwrap_or(ThinkingFormat::Openai) {
        ThinkingFormat::Openai => plain.into_iter().collect(),
        ThinkingFormat::Deepseek | ThinkingFormat::Zai => {
            let switch = ("thinking", json!({"type": if thinks { "enabled" } else { "disabled" }}));
            std::iter::once(switch).chain(plain.filter(|_| thinks)).collect()
        }
        ThinkingFormat::Openrouter if thinks && word.is_none() => vec![("reasoning", json!({"enabled": true}))],
        ThinkingFormat::Openrouter => vec![("reasoning", json!({"effort": word.unwrap_or("none")}))],
        ThinkingFormat::Together => {
            std::iter::once(("reasoning", json!({"enabled": thinks}))).chain(plain.filter(|_| thinks)).collect()
        }
        ThinkingFormat::Qwen => vec![("enable_thinking", thinks.into())],
        ThinkingFormat::QwenChatTemplate => vec![("chat_template_kwargs", json!({"enable_thinking": thinks}))],
    })
}

/// Returns the call's effort for Anthropic's protocol.
pub fn thinking(provider: &Provider, call: &CallConfig) -> Result<Thinking> {
    let Some(effort) = call.reasoning_effort.as_deref() else { return Ok(Thinking::Unspecified) };
    let word = server_effort(provider, &call.model, effort)?;
    let adaptive_by_default = known::claude_version(&call.model).is_some_and(|version| version >= (4, 6));
    if effort == "off" {
        return Ok(Thinking::Disabled);
    }
    if provider.compat(&call.model, |compat| compat.force_adaptive_thinking).unwrap_or(adaptive_by_default) {
        return Ok(Thinking::Adaptive(word.map(|word| if word == "minimal" { "low" } else { word }.into())));
    }
    let default_budget = BUDGETS.iter().find(|(name, _)| *name == effort).map(|(_, budget)| budget);
    provider.thinking_budgets.get(effort).or(default_budget).map(|budget| Thinking::Budget(*budget)).ok_or_else(|| {
        let choices = BUDGETS.map(|(name, _)| name).join(", ");
        let message = format!("{} has no thinking budget for the effort {effort:?}; use off, {choices}", call.model);
        Error::new("UNSUPPORTED_REASONING_EFFORT", message)
    })
}

/// Returns the call's effort for the Responses protocol, where `off` is `none` unless the model lists its own name for
/// it.
pub fn responses_effort(provider: &Provider, call: &CallConfig) -> Result<Option<String>> {
    let Some(effort) = call.reasoning_effort.as_deref() else { return Ok(None) };
    let is_listed = provider.model(&call.model).is_some_and(|model| model.reasoning_efforts.is_some());
    Ok(server_effort(provider, &call.model, effort)?.or((!is_listed).then_some("none")).map(String::from))
}

/// Returns the server's name for an effort, if it has one.
fn server_effort<'a>(provider: &'a Provider, model: &str, effort: &'a str) -> Result<Option<&'a str>> {
    let choices = match provider.model(model).and_then(|model| model.reasoning_efforts.as_ref()) {
        None if let Some(word) = provider.catalogued(model).and_then(|model| model.effort_word(effort)) => {
            return Ok(Some(word));
        }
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
            ("together", "off", json!({"reasoning": {"enabled": false}})),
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
    fn newer_claudes_adapt_and_others_get_a_budget() {
        let provider: Provider = serde_json::from_value(json!({"thinkingBudgets": {"low": 3000}})).unwrap();
        for (model, effort, expected) in [
            ("claude-opus-4-6", "max", Some(Thinking::Adaptive(Some("max".into())))),
            ("claude-sonnet-5", "minimal", Some(Thinking::Adaptive(Some("low".into())))),
            ("claude-sonnet-5", "off", Some(Thinking::Disabled)),
            ("claude-sonnet-4-5", "high", Some(Thinking::Budget(16_384))),
            ("other", "low", Some(Thinking::Budget(3000))),
            ("other", "hihg", None),
        ] {
            let call = CallConfig { reasoning_effort: Some(effort.into()), ..CallConfig::new("p", model) };
            assert_eq!(thinking(&provider, &call).ok(), expected, "{model} {effort}");
        }
    }

    #[test]
    fn the_default_skips_a_model_that_does_not_reason() {
        let provider = json!({"reasoning": "high", "models": [{"id": "plain", "reasoningEfforts": false}]});
        let provider = serde_json::from_value(provider).unwrap();
        assert_eq!(default_effort(&provider, "plain"), None);
        assert_eq!(default_effort(&provider, "other").as_deref(), Some("high"));
    }
}
