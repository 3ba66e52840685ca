//! Web search through Perplexity's Agent API.

use dsh_sdk::prelude::*;
use dsh_sdk::web::{Findings, Query, registry, searcher};
use dsh_search_api::{items, non_blank, provider_error, request, send_json, source};
use serde_json::{Value, json};

const ID: &str = "perplexity";
const SONAR: &str = "perplexity/sonar";
/// Some models need a limit. A preset brings its own, and may spend this many on reasoning alone.
const MAX_TOKENS: u32 = 1024;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// The name of the secret that holds the API key.
    api_key_env: String,
    #[serde(rename = "baseURL")]
    base_url: String,
    /// A model such as `perplexity/sonar`, or a preset such as `low`.
    model: String,
    /// The most tokens that the answer may have.
    max_tokens: Option<u32>,
    /// `hour`, `day`, `week`, `month` or `year`.
    search_recency: Option<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            api_key_env: "PERPLEXITY_API_KEY".into(),
            base_url: "https://api.perplexity.ai".into(),
            model: SONAR.into(),
            max_tokens: None,
            search_recency: None,
        }
    }
}

struct Searcher;
export!(Searcher: searcher);

impl Plugin for Searcher {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        registry::add_searcher(&cx, ID.into(), Callback::new(&cx, searcher::NAME, config)?).await
    }
}

impl searcher::Guest for Searcher {
    async fn is_available(via: &Callback, _: &Context) -> Result<bool> {
        Ok(!via.target::<Config>()?.api_key_env.is_empty())
    }

    async fn search(via: &Callback, cx: &Context, query: Query) -> Result<Findings> {
        let config = via.target::<Config>()?;
        findings(&send_json(cx, "Perplexity", request(&config.base_url, "v1/agent", &config.body(&query.text))).await?)
    }
}

impl Config {
    fn body(&self, query: &str) -> Value {
        // A model that is only offered the tool may answer from memory.
        let search = json!({"type": "web_search"});
        let mut body = json!({"input": query, "tools": [search], "tool_choice": search, "store": false});
        // These are the successors that Perplexity names for its Sonar models.
        let (field, name) = match self.model.as_str() {
            "sonar" => ("model", SONAR),
            "sonar-pro" | "sonar-reasoning" | "sonar-reasoning-pro" => ("preset", "low"),
            "sonar-deep-research" => ("preset", "medium"),
            name => (if name.contains('/') { "model" } else { "preset" }, name),
        };
        body[field] = name.into();
        if let Some(limit) = self.max_tokens.or((field == "model").then_some(MAX_TOKENS)) {
            body["max_output_tokens"] = limit.into();
        }
        if let Some(recency) = &self.search_recency {
            body["tools"][0]["filters"] = json!({"search_recency_filter": recency});
        }
        body
    }
}

fn findings(reply: &Value) -> Result<Findings> {
    // A run that fails still has the HTTP status 200.
    if !matches!(reply["status"].as_str(), Some("completed" | "incomplete")) {
        let why = non_blank(&reply["error"]["message"]).unwrap_or_else(|| format!("its status is {}", reply["status"]));
        return Err(provider_error("Perplexity", &format!("did not finish the search: {why}")));
    }
    let parts = |kind: &'static str, field: &'static str| {
        items(&reply["output"]).filter(move |item| item["type"] == kind).flat_map(move |item| items(&item[field]))
    };
    let sources = parts("search_results", "results").filter_map(|item| source(item, &item["snippet"], &item["date"]));
    let text = String::from_iter(parts("message", "content").filter_map(|part| part["text"].as_str()));
    let mark = if reply["status"] == "incomplete" { " [cut off]" } else { "" };
    Ok(Findings { answer: non_blank(&text.into()).map(|text| text + mark), sources: sources.collect(), extra: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_selects_a_model_or_a_preset() {
        for (name, expected) in [
            ("sonar", json!([SONAR, null, 1024])),
            ("anthropic/m", json!(["anthropic/m", null, 1024])),
            ("sonar-pro", json!([null, "low", null])),
            ("fast", json!([null, "fast", null])),
        ] {
            let body = Config { model: name.into(), ..Config::default() }.body("q");
            assert_eq!(json!([body["model"], body["preset"], body["max_output_tokens"]]), expected, "{name}");
        }
    }
}
