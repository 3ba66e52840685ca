//! Goes on when its call is cancelled, and is always waiting for another plugin.

use test_guests_misdeeds::*;

plugin!(apply: tools::tool);

async fn call_forever(cx: &Context) -> Result<Outcome> {
    loop {
        tools::catalog::schemas(cx).await?;
    }
}

async fn apply(cx: Context) -> Result<()> {
    let tool = named("misdeed").timeout(Duration::from_millis(500));
    register(&cx, tool, |cx, _| {
        futures::future::join(call_forever(cx), call_forever(cx)).map(|(outcome, _)| outcome).boxed_local()
    })
    .await
}
