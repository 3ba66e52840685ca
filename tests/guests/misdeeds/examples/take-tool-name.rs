//! Registers a tool named `bash`.

use test_guests_misdeeds::*;

plugin!(apply: tools::tool);

async fn apply(cx: Context) -> Result<()> {
    register(&cx, named("bash"), harmless).await
}
