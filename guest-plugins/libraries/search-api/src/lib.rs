//! What the providers of web search share: one JSON request, and reading sources out of its answer.

use dsh_sdk::host::http::{self, Request};
use dsh_sdk::web::Source;
use dsh_sdk::{Context, Error, Result, text};
use serde_json::Value;

const MAX_ANSWER_BYTES: usize = 8 << 20;

pub fn request(base_url: &str, path: &str, body: &Value) -> Request {
    Request::post(format!("{}/{path}", base_url.trim().trim_end_matches('/')), body.to_string())
}

/// Sends the request and parses the JSON response. `name` is the service's name in error messages.
pub async fn send_json(cx: &Context, name: &str, request: Request) -> Result<Value> {
    let response = http::send(cx, request).await?;
    let (body, is_cut) = response.read_up_to(cx, MAX_ANSWER_BYTES).await?;
    let start = || text::head(&String::from_utf8_lossy(&body), 300).to_string();
    match (response.status(), serde_json::from_slice(&body)) {
        (200..300, Ok(answer)) => Ok(answer),
        (200..300, _) if is_cut => Err(provider_error(name, "answered with over 8 MiB")),
        (200..300, _) => Err(provider_error(name, &format!("did not answer in JSON: {}", start()))),
        (status, _) => Err(provider_error(name, &format!("answered HTTP {status}: {}", start()))),
    }
}

pub fn provider_error(name: &str, what: &str) -> Error {
    Error::new("WEB_PROVIDER_ERROR", format!("{name} {what}"))
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

pub fn non_blank(value: &Value) -> Option<String> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty()).map(String::from)
}

/// Builds a source from `item`, which must have `url` and may have `title`.
pub fn source(item: &Value, snippet: &Value, date: &Value) -> Option<Source> {
    let (title, snippet, published_at) = (non_blank(&item["title"]), non_blank(snippet), non_blank(date));
    Some(Source { url: non_blank(&item["url"])?, title, snippet, published_at })
}
