//! A guard that traps on every call, and that only listens once an optional service is there.

use dsh_sdk::injection;
use test_guests_misdeeds::*;

plugin!(apply: injection, tools::guard);

async fn apply(cx: Context) -> Result<()> {
    let enter = async |cx: Context| {
        tools::catalog::schemas(&cx).await?;
        // This is long enough for calls to arrive between the start of the row and the start of its guard.
        sleep(Duration::from_millis(300)).await;
        tools::guard::listen(&cx, async |_, _| trap()).map(drop)
    };
    injection::inject(&cx, &[tools::catalog::NAME], enter).map(drop)
}
