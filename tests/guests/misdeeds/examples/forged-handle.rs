//! Makes up a handle.

use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(_: &Context, _: String) -> Result<String> {
    // SAFETY: this is unsound on purpose. The made-up handle is what the test is about.
    let forged = unsafe { Context::from_handle(9999) };
    Ok(forged.caller())
}
