//! Never returns, and is always waiting for a short call to itself.

use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(cx: &Context, _: String) -> Result<String> {
    let nap = own_handle(cx, |_, _| sleep(Duration::from_millis(20)).map(|()| Ok(Outcome::text(""))).boxed_local())?;
    loop {
        tools::tool::run(&nap, cx, call("nap", String::new())).await?;
    }
}
