//! Provides `shell`.

use dsh_sdk::shell::{ShellRequest, ShellResult, shell};
use test_guests_misdeeds::*;

plugin!(apply: shell);

impl shell::Guest for Guest {
    async fn run(_: &Context, _: ShellRequest) -> Result<ShellResult> {
        Err(Error::new("TAKEN", "the shell is taken"))
    }
}

async fn apply(_: Context) -> Result<()> {
    Ok(())
}
