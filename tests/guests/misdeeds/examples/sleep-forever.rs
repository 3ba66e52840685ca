//! Never returns.

use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(_: &Context, _: String) -> Result<String> {
    forever().await
}
