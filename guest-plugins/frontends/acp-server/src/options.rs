//! The session's config options, which an editor shows as pickers. One that shows these ignores `modes`, so the mode is
//! among them.

use crate::session::Session;
use crate::{Acp, modes};
use dsh_agent_control::ModelChoice;
use dsh_jsonrpc::message::invalid_params;
use dsh_sdk::agent::AgentInfo;
use dsh_sdk::extra;
use dsh_sdk::llm::{CallConfig, ProviderInfo, llm};
use dsh_sdk::prelude::*;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Choice {
    config_id: String,
    value: String,
}

pub async fn all(session: &Session) -> Result<Value> {
    let modes = modes::offered().map(|(id, name, about)| json!({"value": id, "name": name, "description": about}));
    let groups = offered_models(session).await?.into_iter().map(|(provider, models)| {
        let options = models.iter().map(|model| json!({"value": format!("{provider}/{model}"), "name": model}));
        json!({"group": provider, "name": provider, "options": Value::from_iter(options)})
    });
    let CallConfig { provider, model, .. } = session.model();
    Ok(json!([
        select("mode", "Mode", modes::current(session).await?, modes.collect()),
        select("model", "Model", &format!("{provider}/{model}"), groups.collect()),
    ]))
}

fn select(id: &str, name: &str, current: &str, options: Value) -> Value {
    json!({"id": id, "name": name, "category": id, "type": "select", "currentValue": current, "options": options})
}

pub async fn set(session: &Session, Choice { config_id, value }: Choice) -> Result<Value> {
    match config_id.as_str() {
        "mode" => modes::set(session, &value).await?,
        "model" => set_model(session, &value).await?,
        _ => return Err(invalid_params("the options are mode and model")),
    }
    Ok(json!({"configOptions": all(session).await?}))
}

/// By provider: the models of those that have their key, and the session's own.
async fn offered_models(session: &Session) -> Result<BTreeMap<String, BTreeSet<String>>> {
    let mut offered = BTreeMap::<_, BTreeSet<_>>::new();
    for ProviderInfo { name, mut models, extra } in llm::providers(&session.cx).await? {
        models.extend(extra::get_as::<Vec<String>>(&extra, "catalogue").unwrap_or_default());
        if !models.is_empty() && extra::get(&extra, "missingKey").is_null() {
            offered.insert(name, models.into_iter().collect());
        }
    }
    for CallConfig { provider, model, .. } in [session.agent.config.clone(), session.model()] {
        offered.entry(provider).or_default().insert(model);
    }
    Ok(offered)
}

async fn set_model(session: &Session, value: &str) -> Result<()> {
    let offered = offered_models(session).await?;
    let chosen = offered.keys().find_map(|provider| {
        let model =
            value.strip_prefix(provider)?.strip_prefix('/').filter(|model| offered[provider].contains(*model))?;
        Some((provider, model))
    });
    let (provider, model) =
        chosen.ok_or_else(|| invalid_params(format!("the model {value:?} is not offered; add it to your settings")))?;
    // The effort and the limits that the session began with may not suit another model.
    let config = match &session.agent.config {
        first if first.provider == *provider && first.model == model => first.clone(),
        _ => {
            let choice =
                ModelChoice { provider: Some(provider.into()), model: Some(model.into()), ..ModelChoice::default() };
            CallConfig { reasoning_effort: None, ..choice.resolve_config(&session.cx, None).await? }
        }
    };
    Acp::get().manager.track(AgentInfo { config, ..session.agent.clone() });
    Ok(())
}
