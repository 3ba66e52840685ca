//! Registers a tool and then traps.

use test_guests_misdeeds::*;

plugin!(apply: tools::tool);

async fn apply(cx: Context) -> Result<()> {
    register(&cx, named("misdeed"), harmless).await?;
    trap()
}
