//! Dispatches an event of the tool registry's.

use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(cx: &Context, _: String) -> Result<String> {
    tools::change::dispatch(cx, None, || "bash".into()).await.map(|()| "dispatched".into())
}
