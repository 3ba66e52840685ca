//! Chooses a session's model. The user's choice comes first, then the session's last model, then the default.

use crate::USAGE;
use dsh_sdk::agent::default_model;
use dsh_sdk::extra;
use dsh_sdk::llm::{CallConfig, ProviderInfo, llm};
use dsh_sdk::prelude::*;
use dsh_sdk::session::RequestHeader;

/// The name of the provider that the bundles create from `--base-url`.
const COMMAND_LINE: &str = "command-line";

/// The model settings that the user asked for.
#[derive(Clone, Default)]
pub struct ModelChoice {
    pub provider: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub max_tokens: Option<u64>,
}

impl ModelChoice {
    /// Takes the values of `--base-url`, `--provider`, `--model` and `--effort`, in that order.
    pub fn from_flags([base_url, provider, model, effort]: [Option<String>; 4]) -> Self {
        Self { provider: base_url.map(|_| COMMAND_LINE.into()).or(provider), model, effort, max_tokens: None }
    }

    /// Fills in the settings that the user left open. `last` is the session's last request.
    pub async fn resolve_config(self, cx: &Context, last: Option<RequestHeader>) -> Result<CallConfig> {
        let last = last.map(|header| header.chosen_config());
        // Listing the providers has each one look for its key, which the usual start can do without.
        let may_name_one = self.provider.is_some() || self.model.as_ref().is_some_and(|model| model.contains('/'));
        let known = if may_name_one || last.is_some() { llm::providers(cx).await? } else { Vec::new() };
        combine(self, last, default_model::config(cx).await?, &known)
    }
}

fn combine(
    mut model_choice: ModelChoice,
    last: Option<CallConfig>,
    default: CallConfig,
    known: &[ProviderInfo],
) -> Result<CallConfig> {
    let find = |name: &str| known.iter().find(|provider| provider.name == name);
    if let (None, Some(both)) = (&model_choice.provider, &model_choice.model)
        && let Some((provider, model)) = both.split_once('/').filter(|(provider, _)| find(provider).is_some())
    {
        (model_choice.provider, model_choice.model) = (Some(provider.into()), Some(model.into()));
    }
    let needs_model = |name: &str| find(name).is_some_and(|known| extra::get(&known.extra, "needsModel") == true);
    let mut config = match (model_choice.provider, last) {
        // A conversation goes to another server only when the user says so.
        (None, Some(last)) if find(&last.provider).is_none() => return Err(missing_provider_error(&last, known)),
        (None, last) => last.unwrap_or(default),
        (Some(provider), Some(last)) if provider == last.provider => last,
        (Some(provider), _) if provider == default.provider => default,
        (Some(provider), _) if model_choice.model.is_none() && needs_model(&provider) => {
            let why = format!("{provider} has no default model; add --model, and see `dsh models {provider}`");
            return Err(Error::new(USAGE, why));
        }
        // The default's settings may mean nothing to another provider.
        (Some(provider), _) => {
            let listed = find(&provider).map_or(&[][..], |provider| &provider.models);
            let first = listed.first().filter(|_| !listed.contains(&default.model));
            CallConfig::new(provider, first.unwrap_or(&default.model))
        }
    };
    config.model = model_choice.model.unwrap_or(config.model);
    config.reasoning_effort = model_choice.effort.or(config.reasoning_effort);
    config.max_tokens = model_choice.max_tokens.or(config.max_tokens);
    Ok(config)
}

fn missing_provider_error(CallConfig { provider, model, .. }: &CallConfig, known: &[ProviderInfo]) -> Error {
    let cause = match provider.as_str() {
        COMMAND_LINE => {
            format!("the session used a server that --base-url named; give that again with --model {model}")
        }
        _ => format!("the session used the provider {provider:?}, which is not configured; add it"),
    };
    let names: Vec<_> = known.iter().map(|provider| provider.name.as_str()).collect();
    Error::new(USAGE, format!("{cause}, or move on with --provider and one of {}", names.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(provider: Option<&str>, model: Option<&str>, last: Option<&str>) -> Result<String> {
        let known = [("a", "a1"), ("b", "b1")].map(|(name, model)| ProviderInfo {
            name: name.into(),
            models: vec![model.into()],
            extra: None,
        });
        let last = last.map(|name| CallConfig { reasoning_effort: Some("low".into()), ..CallConfig::new(name, "old") });
        let model_choice = ModelChoice {
            provider: provider.map(String::from),
            model: model.map(String::from),
            ..ModelChoice::default()
        };
        let config = combine(model_choice, last, CallConfig::new("a", "default"), &known)?;
        Ok(format!("{} {} {}", config.provider, config.model, config.reasoning_effort.as_deref().unwrap_or("-")))
    }

    #[test]
    fn flags_override_the_session_which_overrides_the_default() {
        for (provider, model, last, expected) in [
            (None, None, None, "a default -"),
            (Some("b"), None, None, "b b1 -"),
            (None, None, Some("b"), "b old low"),
            (Some("b"), None, Some("b"), "b old low"),
            (None, Some("m"), Some("b"), "b m low"),
            (Some("a"), None, Some("b"), "a default -"),
            (None, Some("b/x/m"), None, "b x/m -"),
            (None, Some("x/m"), None, "a x/m -"),
            (Some("a"), Some("b/m"), None, "a b/m -"),
            (Some("b"), Some("m"), Some("gone"), "b m -"),
        ] {
            assert_eq!(chosen(provider, model, last), Ok(expected.into()));
        }
        assert!(chosen(None, Some("m"), Some("gone")).unwrap_err().message.ends_with("--provider and one of a, b"));
    }
}
