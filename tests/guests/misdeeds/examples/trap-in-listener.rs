//! A guard that traps on every call.

use test_guests_misdeeds::*;

plugin!(apply: tools::guard);

async fn apply(cx: Context) -> Result<()> {
    tools::guard::listen(&cx, async |_, _| trap()).map(drop)
}
