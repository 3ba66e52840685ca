use crate::Config;
use dsh_sdk::Canceller;
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{Call, Output};
use dsh_sdk::web::{self, Findings, Query};
use futures::future::join_all;
use serde_json::{Value, json};
use std::cell::OnceCell;
use std::collections::BTreeSet;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// One to four.
    queries: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct SearchOutput {
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<String>,
    sources: Vec<Source>,
    truncated: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Source {
    url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    snippet: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    published_at: Option<String>,
}

impl Output for SearchOutput {
    fn render(&self) -> String {
        let sources = self.sources.iter().map(|Source { url, title, snippet, published_at }| {
            let lines = title.iter().chain([url]).chain(published_at).chain(snippet);
            Vec::from_iter(lines.map(String::as_str)).join("\n")
        });
        let parts: Vec<_> = self.content.iter().cloned().chain(sources).collect();
        if parts.is_empty() { "Nothing was found.".into() } else { parts.join("\n\n") }
    }

    fn meta(&self) -> Option<Value> {
        let mut meta = json!({"sources": self.sources, "truncated": self.truncated});
        self.content.iter().for_each(|answer| meta["answer"] = json!(answer));
        Some(meta)
    }
}

pub async fn run(cx: &Context, call: &Call, Arguments { mut queries }: Arguments) -> Result<SearchOutput> {
    let (config, mut seen) = (Config::get(), BTreeSet::new());
    queries.retain(|query| !query.trim().is_empty() && seen.insert(query.trim().to_string()));
    if !(1..=config.search_max_queries).contains(&queries.len()) {
        return Err(Error::new("INVALID_ARGS", format!("give 1 to {} queries", config.search_max_queries)));
    }
    let (canceller, first_failure) = (Canceller::new(cx), OnceCell::new());
    let searches = queries.into_iter().map(async |text| {
        let query = Query { text, max_results: config.search_max_results, agent: call.agent.clone(), extra: None };
        web::web::search(&canceller.context(), query).await.map_err(|error| {
            first_failure.get_or_init(|| error);
            canceller.cancel();
        })
    });
    let all = join_all(searches).await.into_iter().flatten().collect();
    first_failure.into_inner().map_or_else(|| Ok(merge(all, config.search_max_results as usize)), Err)
}

/// Merges the results by taking one source from each query in turn.
fn merge(all: Vec<Findings>, limit: usize) -> SearchOutput {
    let answers: Vec<_> = all.iter().filter_map(|findings| findings.answer.clone()).collect();
    let mut ranked: Vec<_> = all.into_iter().flat_map(|findings| findings.sources.into_iter().enumerate()).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut seen = BTreeSet::new();
    ranked.retain(|(_, source)| seen.insert(source.url.clone()));
    let truncated = ranked.len() > limit;
    let shown = |(_, web::Source { url, title, snippet, published_at })| Source { url, title, snippet, published_at };
    let sources = ranked.into_iter().take(limit).map(shown).collect();
    SearchOutput { content: (!answers.is_empty()).then(|| answers.join("\n\n")), sources, truncated }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_alternate_without_repeats_up_to_the_limit() {
        let source = |url: char| web::Source { url: url.into(), title: None, snippet: None, published_at: None };
        let findings = |urls: &str| Findings { answer: None, sources: urls.chars().map(source).collect(), extra: None };
        let found = merge(vec![findings("abcd"), findings("xa")], 4);
        assert_eq!((found.render().as_str(), found.truncated), ("a\n\nx\n\nb\n\nc", true));
    }
}
