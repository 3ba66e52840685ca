use crate::Config;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::{Denial, Remedy, ask_for_host, policy};
use dsh_sdk::tools::{Call, Output};
use dsh_sdk::web::{Page, web};
use dsh_sdk::{available, text};
use serde_json::{Value, json};
use std::time::Duration;

/// A server could otherwise have the user asked about one redirect after another.
const MAX_QUESTIONS: usize = 4;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    url: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FetchOutput {
    url: String,
    status_code: u16,
    body: Body,
    truncated: bool,
    #[serde(skip)]
    shown: String,
}

#[derive(Serialize, JsonSchema)]
struct Body {
    #[schemars(extend("enum" = ["html", "text"]))]
    kind: &'static str,
    content: String,
}

impl Output for FetchOutput {
    fn render(&self) -> String {
        let ending = if self.truncated { "\n\n(The page is cut here.)" } else { "" };
        format!("{} (HTTP {})\n\n{}{ending}", self.url, self.status_code, self.shown)
    }

    fn meta(&self) -> Option<Value> {
        Some(json!({"url": self.url, "statusCode": self.status_code, "truncated": self.truncated}))
    }
}

pub async fn run(cx: &Context, call: &Call, Arguments { url }: Arguments) -> Result<FetchOutput> {
    let page = fetch_or_ask(cx, call, &url).await?;
    let whole = page.markdown.as_ref().unwrap_or(&page.content);
    let shown = text::first_chars(whole, Config::get().fetch_max_output_chars).to_string();
    let truncated = page.truncated || shown.len() < whole.len();
    let body = Body { kind: if page.markdown.is_some() { "html" } else { "text" }, content: page.content };
    Ok(FetchOutput { url: page.url, status_code: page.status, body, truncated, shown })
}

/// Asks for each closed host on the way to the page, and then starts again.
async fn fetch_or_ask(cx: &Context, call: &Call, url: &str) -> Result<Page> {
    let (mut cx, mut asked) = (cx.clone(), Vec::new());
    loop {
        let host = match fetch(&cx, url).await {
            Err(error) if error.is("HOST_DENIED") => error.message,
            done => return done,
        };
        if asked.len() == MAX_QUESTIONS || asked.contains(&host) || call.agent.is_none() || !available(policy::NAME) {
            let denial = Denial::Hosts(vec![host]);
            denial.warn_user(cx.sandbox_mode());
            return Err(Error::new("DENIED", denial.notice(cx.sandbox_mode(), Remedy::AskInWords)));
        }
        cx = ask_for_host(&cx, call, &host, "this URL leads there, directly or by a redirect", url).await?;
        asked.push(host);
    }
}

/// The time limit is kept here and not declared as a trait, since it must not count the wait for the user.
async fn fetch(cx: &Context, url: &str) -> Result<Page> {
    let limit = Config::get().fetch_timeout_ms;
    match cx.with_timeout(Duration::from_millis(limit), async |cx| web::fetch(cx, url.into()).await).await {
        (Err(_), true) => Err(Error::new("TOOL_TIMEOUT", format!("web_fetch timed out after {limit}ms"))),
        (page, _) => page,
    }
}
