//! Imports the console and prints.

use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(_: &Context, _: String) -> Result<String> {
    dsh_sdk::host::console::print_error("straight to the console\n");
    Ok("printed".into())
}
