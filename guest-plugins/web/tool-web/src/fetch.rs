use crate::Config;
use dsh_sdk::prelude::*;
use dsh_sdk::text;
use dsh_sdk::tools::{Call, Output};
use dsh_sdk::web::web;
use serde_json::{Value, json};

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

pub async fn run(cx: &Context, _: &Call, Arguments { url }: Arguments) -> Result<FetchOutput> {
    let page = web::fetch(cx, url).await?;
    let whole = page.markdown.as_ref().unwrap_or(&page.content);
    let shown = text::first_chars(whole, Config::get().fetch_max_output_chars).to_string();
    let truncated = page.truncated || shown.len() < whole.len();
    let body = Body { kind: if page.markdown.is_some() { "html" } else { "text" }, content: page.content };
    Ok(FetchOutput { url: page.url, status_code: page.status, body, truncated, shown })
}
