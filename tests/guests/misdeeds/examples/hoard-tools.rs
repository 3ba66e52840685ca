//! Registers more tools than a request could hold.

use test_guests_misdeeds::*;

plugin!(apply: tools::tool);

async fn apply(cx: Context) -> Result<()> {
    for number in 0..900 {
        register(&cx, Tool::new(&format!("hoarded{number}"), "x".repeat(60_000)), harmless).await?;
    }
    Ok(())
}
