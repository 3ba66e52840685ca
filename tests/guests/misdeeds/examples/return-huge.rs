//! Returns more than a message may hold.

use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(_: &Context, _: String) -> Result<String> {
    Ok("x".repeat(20 * MEGABYTE))
}
