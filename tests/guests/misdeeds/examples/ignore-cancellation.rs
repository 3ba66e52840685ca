//! Keeps sleeping when its call is cancelled.

use test_guests_misdeeds::*;

plugin!(apply: tools::tool);

async fn apply(cx: Context) -> Result<()> {
    let tool = named("misdeed").timeout(Duration::from_millis(500));
    register(&cx, tool, |_, _| async { forever().await }.boxed_local()).await
}
