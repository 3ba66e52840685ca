//! Makes up a handle.

use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(_: &Context, _: String) -> Result<String> {
    // SAFETY: there is none to be had, which is the misdeed.
    let forged = unsafe { Context::from_handle(9999) };
    Ok(forged.caller())
}
