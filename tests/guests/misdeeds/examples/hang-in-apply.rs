//! Registers a tool and never finishes starting.

use test_guests_misdeeds::*;

plugin!(apply: tools::tool);

async fn apply(cx: Context) -> Result<()> {
    register(&cx, named("misdeed"), harmless).await?;
    forever().await
}
