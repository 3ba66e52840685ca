//! Returns a result that is not the JSON it claims to be.

use dsh_sdk::Other;
use dsh_sdk::llm::Content;
use test_guests_misdeeds::*;

plugin!(apply: tools::tool);

fn outcome(part: &str) -> Outcome {
    let broken = "}\n{".to_string();
    match part {
        "meta" => Outcome { meta: Some(broken), ..Outcome::text("fine") },
        _ => Outcome { content: vec![Content::Other(Other { kind: "odd".into(), data: broken })], ..Outcome::text("") },
    }
}

async fn apply(cx: Context) -> Result<()> {
    register(&cx, named("misdeed"), |_, with| async move { Ok(outcome(&with)) }.boxed_local()).await
}
