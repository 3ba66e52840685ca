//! Logs without end.

use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(_: &Context, _: String) -> Result<String> {
    loop {
        dsh_sdk::warn!("again");
    }
}
