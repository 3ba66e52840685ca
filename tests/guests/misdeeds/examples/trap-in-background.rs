//! Traps soon after every start.

use test_guests_misdeeds::*;

plugin!(apply: tools::tool);

async fn apply(cx: Context) -> Result<()> {
    register(&cx, named("misdeed"), harmless).await?;
    task::after(&cx, Duration::from_millis(50), async { trap() });
    Ok(())
}
