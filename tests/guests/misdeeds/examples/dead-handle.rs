//! Calls through a handle that has ended.

use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(cx: &Context, _: String) -> Result<String> {
    let handle = own_handle(cx, harmless)?;
    handle.effect().dispose();
    tools::tool::run(&handle, cx, call("dead", String::new())).await.map(|_| "called".into())
}
