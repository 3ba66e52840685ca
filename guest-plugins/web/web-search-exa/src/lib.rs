//! Web search through Exa.

use dsh_sdk::prelude::*;
use dsh_sdk::web::{Findings, Query, registry, searcher};
use dsh_search_api::{items, provider_error, request, send_json, source};
use serde_json::json;

const ID: &str = "exa";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// The name of the secret that holds the API key.
    api_key_env: String,
    #[serde(rename = "baseURL")]
    base_url: String,
    /// Such as `auto`, `keyword` or `neural`.
    search_type: String,
    /// In place of the number that the caller asks for.
    num_results: Option<u32>,
    highlights_per_result: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            api_key_env: "EXA_API_KEY".into(),
            base_url: "https://api.exa.ai".into(),
            search_type: "auto".into(),
            num_results: None,
            highlights_per_result: 1,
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
        let body = json!({
            "query": query.text,
            "type": config.search_type,
            "numResults": config.num_results.unwrap_or(query.max_results),
            "contents": {"highlights": {"highlightsPerUrl": config.highlights_per_result}},
        });
        let answer = send_json(cx, "Exa", request(&config.base_url, "search", &body)).await?;
        if !answer["results"].is_array() {
            return Err(provider_error("Exa", "answered without `results`"));
        }
        let sources =
            items(&answer["results"]).filter_map(|item| source(item, &item["highlights"][0], &item["publishedDate"]));
        Ok(Findings { answer: None, sources: sources.collect(), extra: None })
    }
}
