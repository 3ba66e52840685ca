//! Web search through Perplexity.

use dsh_sdk::prelude::*;
use dsh_sdk::web::{Findings, Query, registry, searcher};
use dsh_search_api::{items, non_blank, provider_error, request, send_json, source};
use serde_json::json;

const ID: &str = "perplexity";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// The name of the secret that holds the API key.
    api_key_env: String,
    #[serde(rename = "baseURL")]
    base_url: String,
    model: String,
    max_tokens: u32,
    /// `day`, `week`, `month` or `year`.
    search_recency: Option<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            api_key_env: "PERPLEXITY_API_KEY".into(),
            base_url: "https://api.perplexity.ai".into(),
            model: "sonar".into(),
            max_tokens: 1024,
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
        let messages = [json!({"role": "user", "content": query.text})];
        let mut body = json!({"model": config.model, "max_tokens": config.max_tokens, "messages": messages});
        if let Some(recency) = &config.search_recency {
            body["search_recency_filter"] = json!(recency);
        }
        let reply = send_json(cx, "Perplexity", request(&config.base_url, "chat/completions", &body)).await?;
        if !reply["choices"].is_array() {
            return Err(provider_error("Perplexity", "answered without `choices`"));
        }
        let results = match reply["search_results"].as_array() {
            Some(results) => results.clone(),
            None => items(&reply["citations"]).map(|url| json!({"url": url})).collect(),
        };
        let sources = results.iter().filter_map(|item| source(item, &item["snippet"], &item["date"])).collect();
        Ok(Findings { answer: non_blank(&reply["choices"][0]["message"]["content"]), sources, extra: None })
    }
}
