//! Follows its result with a great many notes, or with one huge note.

use dsh_sdk::llm::{Block, Message, PluginSource, Role, Source};
use test_guests_misdeeds::*;

plugin!(apply: tools::tool);

async fn apply(cx: Context) -> Result<()> {
    register(&cx, named("misdeed"), |_, with| async move { Ok(outcome(&with)) }.boxed_local()).await
}

fn outcome(kind: &str) -> Outcome {
    let (count, length, extra) = if kind == "huge" { (1, 8 * MEGABYTE, None) } else { (8000, 1, Some("{".into())) };
    let source = Source::Plugin(PluginSource { plugin: String::new(), form: None, extra });
    let note = Message::new(Role::User, source, vec![Block::Text("x".repeat(length))]);
    Outcome { contexts: vec![note; count], ..Outcome::text("noted") }
}
