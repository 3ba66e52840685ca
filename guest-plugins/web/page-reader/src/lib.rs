//! Parses URLs and pages. The parsers are large, so this plugin is mounted only for a fetch, and it has no grants.

mod decode;
mod markdown;

use dsh_sdk::prelude::*;
use dsh_sdk::web::{Page, page_reader};
use dsh_sdk::{Blob, text};
use url::Url;

struct PageReader;
export!(PageReader: page_reader);

impl Plugin for PageReader {
    type Config = NoConfig;

    async fn apply(_: Context, _: NoConfig) -> Result<()> {
        Ok(())
    }
}

impl page_reader::Guest for PageReader {
    async fn resolve(_: &Context, text: String, base: Option<String>) -> Result<String> {
        let base = base.and_then(|base| Url::parse(&base).ok());
        match Url::options().base_url(base.as_ref()).parse(&text) {
            Ok(url) if !url.username().is_empty() || url.password().is_some() => {
                Err(Error::new("WEB_BLOCKED_URL", "a URL may not hold a user name or password"))
            }
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url.into()),
            _ => Err(Error::new("WEB_INVALID_URL", format!("{text:?} is no URL that starts with http:// or https://"))),
        }
    }

    async fn read(_: &Context, url: String, status: u16, content_type: String, body: Blob, limit: u32) -> Result<Page> {
        let is_html = content_type.split(';').next().unwrap_or_default().contains("html");
        let whole = decode::text(&body.to_vec(), &content_type, is_html);
        if whole.contains('\0') {
            return Err(Error::new("WEB_UNSUPPORTED_CONTENT_TYPE", format!("{url} is not text but binary data")));
        }
        // The page is converted before it is cut, since its text often starts only after more markup than the limit
        // allows.
        let markdown = is_html.then(|| markdown::from_html(&whole));
        let truncate = |text: &str| text::first_chars(text, limit as usize).to_string();
        let shown = markdown.as_deref().unwrap_or(&whole);
        let truncated = truncate(shown).len() < shown.len();
        let (content, markdown) = (truncate(&whole), markdown.as_deref().map(truncate));
        Ok(Page { url, status, content, markdown, truncated, extra: None })
    }
}
