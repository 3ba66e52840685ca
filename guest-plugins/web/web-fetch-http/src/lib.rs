//! The fetch provider `http`. The host limits it to the hosts that are open to its caller, and to the origins that its
//! config names.

use dsh_sdk::Blob;
use dsh_sdk::host::http::{self, Request, Response};
use dsh_sdk::prelude::*;
use dsh_sdk::web::{Page, fetcher, page_reader, registry};
use dsh_sdk::workers::OnDemand;
use serde_json::json;
use std::time::Duration;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// Origins that may be fetched whatever the sandbox allows, such as `http://127.0.0.1:3000`.
    allowed_origins: Vec<String>,
    max_url_length: usize,
    /// A body that declares more is refused, and one that just turns out longer is cut.
    max_response_bytes: usize,
    max_body_chars: u32,
    timeout_ms: u64,
    max_redirects: u32,
    user_agent: String,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            allowed_origins: Vec::new(),
            max_url_length: 2048,
            max_response_bytes: 5_000_000,
            max_body_chars: 100_000,
            timeout_ms: 30_000,
            max_redirects: 5,
            user_agent: concat!("dsh/", env!("CARGO_PKG_VERSION")).into(),
        }
    }
}

struct Fetcher {
    config: Config,
    reader: OnDemand,
}
export!(Fetcher: fetcher);

impl Plugin for Fetcher {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let reader = OnDemand::new(cx.clone(), "page-reader", "web/page-reader", json!({}));
        registry::add_fetcher(&cx, "http".into(), Callback::new(&cx, fetcher::NAME, Self { config, reader })?).await
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(page_reader::NAME);
    }
}

impl fetcher::Guest for Fetcher {
    async fn is_available(_: &Callback, _: &Context) -> Result<bool> {
        Ok(true)
    }

    async fn fetch(via: &Callback, cx: &Context, url: String) -> Result<Page> {
        let this = via.target::<Self>()?;
        let url = this.resolve(cx, url.trim().into(), None).await?;
        let limit = Duration::from_millis(this.config.timeout_ms);
        match cx.with_timeout(limit, async |cx| this.follow(cx, url.clone()).await).await {
            (Err(_), true) => Err(Error::new("WEB_FETCH_TIMEOUT", format!("{url} took over {limit:?}"))),
            (page, _) => page,
        }
    }
}

impl Fetcher {
    async fn resolve(&self, cx: &Context, url: String, base: Option<String>) -> Result<String> {
        let limit = self.config.max_url_length;
        if url.len() > limit {
            return Err(Error::new("WEB_INVALID_URL", format!("a URL may have {limit} bytes")));
        }
        self.reader.run(page_reader::resolve(cx, url, base)).await
    }

    async fn follow(&self, cx: &Context, mut url: String) -> Result<Page> {
        let Config { max_redirects, user_agent, .. } = &self.config;
        for _ in 0..=*max_redirects {
            let request = Request::get(&url).header("user-agent", user_agent);
            let request = request.header("accept", "text/markdown, text/html, text/*;q=0.9, */*;q=0.5");
            let response = http::send(cx, request).await.map_err(|error| explain_denial(error, &url))?;
            let is_redirect = matches!(response.status(), 301..=303 | 307 | 308);
            let Some(location) = response.header("location").filter(|_| is_redirect) else {
                return self.read(cx, &response, url).await;
            };
            url = self.resolve(cx, location, Some(url)).await?;
        }
        Err(Error::new("WEB_REDIRECT_BLOCKED", format!("gave up at {url} after {max_redirects} redirects")))
    }

    async fn read(&self, cx: &Context, response: &Response, url: String) -> Result<Page> {
        let Config { max_response_bytes, max_body_chars, .. } = self.config;
        let content_type = response.header("content-type").unwrap_or_default().to_ascii_lowercase();
        let media_type = content_type.split(';').next().unwrap_or_default().trim();
        if !is_textual(media_type) {
            return Err(Error::new("WEB_UNSUPPORTED_CONTENT_TYPE", format!("{url} is not text but {media_type}")));
        }
        let declared = response.header("content-length").and_then(|length| length.parse::<u64>().ok());
        if let Some(size) = declared.filter(|size| *size > max_response_bytes as u64) {
            let why = format!("{url} has {size} bytes, and the limit is {max_response_bytes}");
            return Err(Error::new("WEB_FETCH_TOO_LARGE", why));
        }
        let (bytes, is_cut) = response.read_up_to(cx, max_response_bytes).await?;
        let read = page_reader::read(cx, url, response.status(), content_type, Blob::new(&bytes), max_body_chars);
        let page = self.reader.run(read).await?;
        Ok(Page { truncated: page.truncated || is_cut, ..page })
    }
}

fn is_textual(media_type: &str) -> bool {
    let endings = ["json", "xml", "javascript", "yaml", "toml"];
    media_type.is_empty() || media_type.starts_with("text/") || endings.iter().any(|end| media_type.ends_with(end))
}

fn explain_denial(error: Error, url: &str) -> Error {
    if !error.is("DENIED") {
        return error;
    }
    let remedy = "the user can open its address and port with --allow-host, or list its origin in `allowedOrigins` of \
                  the row web-fetch-http";
    Error::new("WEB_BLOCKED_URL", format!("{url} is not at a public address; {remedy}"))
}
