//! Web search through the server tool of DeepSeek's Messages API.

use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, EventData};
use dsh_sdk::web::{Findings, Query, registry, searcher};
use dsh_search_api::{items, provider_error, request, send_json, source};
use serde_json::json;

const ID: &str = "deepseek-official";
const NAME: &str = "DeepSeek's search";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// The name of the secret that holds the API key.
    api_key_env: String,
    #[serde(rename = "baseURL")]
    base_url: String,
    model: String,
    api_version: String,
    max_tokens: u32,
    /// How many searches the model may make for one query.
    max_uses: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            api_key_env: "DEEPSEEK_API_KEY".into(),
            base_url: "https://api.deepseek.com/anthropic/v1".into(),
            model: "deepseek-flash".into(),
            api_version: "2023-06-01".into(),
            max_tokens: 4096,
            max_uses: 5,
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
        let content = [json!({"type": "text", "text": format!("Search the web for: {}", query.text)})];
        let body = json!({
            "model": config.model,
            "max_tokens": config.max_tokens,
            "messages": [{"role": "user", "content": content}],
            "tools": [{"type": "web_search_20250305", "name": "web_search", "max_uses": config.max_uses}],
        });
        let request = request(&config.base_url, "messages", &body).header("anthropic-version", &config.api_version);
        if let Some(agent) = &query.agent {
            let logged = json!({"endpoint": request.url, "apiVersion": config.api_version, "body": body});
            session::append(cx, agent, EventData::other("web/deepseek-search-llm-request", &logged)?).await?;
        }
        let answer = send_json(cx, NAME, request).await?;

        // What the model says in prose may be made up, so only the tool's own results count.
        let blocks = items(&answer["content"]);
        let results: Vec<_> = blocks.clone().filter(|block| block["type"] == "web_search_tool_result").collect();
        if !results.iter().any(|result| result["content"].is_array()) {
            let code = results.iter().find_map(|result| result["content"]["error_code"].as_str());
            return Err(provider_error(
                NAME,
                &format!("gave no results: {}", code.unwrap_or("the model did not search")),
            ));
        }
        let citations = blocks.flat_map(|block| items(&block["citations"]));
        let sources = results.iter().flat_map(|result| items(&result["content"])).filter_map(|item| {
            let cited = citations.clone().find(|citation| citation["url"] == item["url"]).unwrap_or(item);
            source(item, &cited["cited_text"], &item["page_age"])
        });
        Ok(Findings { answer: None, sources: sources.collect(), extra: None })
    }
}
