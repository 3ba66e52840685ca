//! The fetch provider `http`. The host limits it to public addresses and to the origins that its config names.

mod decode;
mod markdown;

use dsh_sdk::host::http::{self, Request, Response};
use dsh_sdk::prelude::*;
use dsh_sdk::text;
use dsh_sdk::web::{Page, fetcher, registry};
use std::time::Duration;
use url::Url;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// Origins that may be fetched although their addresses are private, such as `http://127.0.0.1:3000`.
    allowed_origins: Vec<String>,
    max_url_length: usize,
    /// A body that declares more is refused, and one that just turns out longer is cut.
    max_response_bytes: usize,
    max_body_chars: usize,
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

struct Fetcher;
export!(Fetcher: fetcher);

impl Plugin for Fetcher {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        registry::add_fetcher(&cx, "http".into(), Callback::new(&cx, fetcher::NAME, config)?).await
    }
}

impl fetcher::Guest for Fetcher {
    async fn is_available(_: &Callback, _: &Context) -> Result<bool> {
        Ok(true)
    }

    async fn fetch(via: &Callback, cx: &Context, url: String) -> Result<Page> {
        let config = via.target::<Config>()?;
        let url = config.parse(url.trim(), None)?;
        let limit = Duration::from_millis(config.timeout_ms);
        match cx.with_timeout(limit, async |cx| config.fetch(cx, url.clone()).await).await {
            (Err(_), true) => Err(Error::new("WEB_FETCH_TIMEOUT", format!("{url} took over {limit:?}"))),
            (page, _) => page,
        }
    }
}

impl Config {
    fn parse(&self, text: &str, base: Option<&Url>) -> Result<Url> {
        let invalid = |why: String| Err(Error::new("WEB_INVALID_URL", why));
        match Url::options().base_url(base).parse(text) {
            _ if text.len() > self.max_url_length => invalid(format!("a URL may have {} bytes", self.max_url_length)),
            Ok(url) if !url.username().is_empty() || url.password().is_some() => {
                Err(Error::new("WEB_BLOCKED_URL", "a URL may not hold a user name or password"))
            }
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
            _ => invalid(format!("{text:?} is no URL that starts with http:// or https://")),
        }
    }

    async fn fetch(&self, cx: &Context, mut url: Url) -> Result<Page> {
        for _ in 0..=self.max_redirects {
            let request = Request::get(url.as_str()).header("user-agent", &self.user_agent);
            let request = request.header("accept", "text/markdown, text/html, text/*;q=0.9, */*;q=0.5");
            let response = http::send(cx, request).await.map_err(|error| explain_denial(error, &url))?;
            let is_redirect = matches!(response.status(), 301..=303 | 307 | 308);
            let Some(location) = response.header("location").filter(|_| is_redirect) else {
                return self.read(cx, &response, url).await;
            };
            let next = self.parse(&location, Some(&url))?;
            if next.origin() != url.origin() {
                let why = format!("{url} redirects to another origin; fetch {next} if you want that");
                return Err(Error::new("WEB_REDIRECT_BLOCKED", why));
            }
            url = next;
        }
        Err(Error::new("WEB_REDIRECT_BLOCKED", format!("gave up at {url} after {} redirects", self.max_redirects)))
    }

    async fn read(&self, cx: &Context, response: &Response, url: Url) -> Result<Page> {
        let content_type = response.header("content-type").unwrap_or_default().to_ascii_lowercase();
        let media_type = content_type.split(';').next().unwrap_or_default().trim();
        let not_text = |what: &str| Error::new("WEB_UNSUPPORTED_CONTENT_TYPE", format!("{url} is not text but {what}"));
        if !is_textual(media_type) {
            return Err(not_text(media_type));
        }
        let declared = response.header("content-length").and_then(|length| length.parse::<u64>().ok());
        if let Some(size) = declared.filter(|size| *size > self.max_response_bytes as u64) {
            let why = format!("{url} has {size} bytes, and the limit is {}", self.max_response_bytes);
            return Err(Error::new("WEB_FETCH_TOO_LARGE", why));
        }
        let (bytes, is_cut) = response.read_up_to(cx, self.max_response_bytes).await?;
        let is_html = media_type.contains("html");
        let whole = decode::text(&bytes, &content_type, is_html);
        if whole.contains('\0') {
            return Err(not_text("binary data"));
        }
        // The page is converted before it is cut, since its text often starts only after more markup than the limit
        // allows.
        let markdown = is_html.then(|| markdown::from_html(&whole));
        let truncate = |text: &str| text::first_chars(text, self.max_body_chars).to_string();
        let shown = markdown.as_deref().unwrap_or(&whole);
        let truncated = is_cut || truncate(shown).len() < shown.len();
        let (content, markdown) = (truncate(&whole), markdown.as_deref().map(truncate));
        Ok(Page { url: url.into(), status: response.status(), content, markdown, truncated, extra: None })
    }
}

fn is_textual(media_type: &str) -> bool {
    let endings = ["json", "xml", "javascript", "yaml", "toml"];
    media_type.is_empty() || media_type.starts_with("text/") || endings.iter().any(|end| media_type.ends_with(end))
}

fn explain_denial(error: Error, url: &Url) -> Error {
    if !error.is("DENIED") {
        return error;
    }
    let origin = url.origin().ascii_serialization();
    let remedy = "the user can list it in `allowedOrigins` of the row web-fetch-http";
    Error::new("WEB_BLOCKED_URL", format!("{origin} is not at a public address; {remedy}"))
}
