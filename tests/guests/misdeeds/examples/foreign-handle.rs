//! Uses another plugin's handle to call an interface that it was not made for.

use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(cx: &Context, _: String) -> Result<String> {
    let admitted = tools::executor::admit(cx, call("unknown", "{}".into())).await?;
    tools::tool::run(&admitted, cx, call("foreign", String::new())).await.map(|_| "called".into())
}
