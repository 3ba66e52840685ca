//! Never drops a handle.

use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(cx: &Context, _: String) -> Result<String> {
    loop {
        std::mem::forget(cx.copy());
    }
}
