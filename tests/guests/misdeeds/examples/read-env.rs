//! Reads an environment variable.

use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(_: &Context, name: String) -> Result<String> {
    Ok(dsh_sdk::host::env::get(&name).unwrap_or("unset".into()))
}
