//! Emits events faster than its listener will ever handle them.

use test_guests_misdeeds::*;

tool!(misdeed: tools::change);

async fn misdeed(cx: &Context, _: String) -> Result<String> {
    tools::change::listen(cx, async |_, _| forever().await)?;
    join_all((0..100_000).map(|_| tools::change::dispatch(cx, None, String::new))).await;
    Ok("flooded".into())
}
