//! Logs terminal control codes.

use test_guests_misdeeds::*;

plugin!(apply);

async fn apply(_: Context) -> Result<()> {
    dsh_sdk::warn!("{CONTROL_CODES}");
    Ok(())
}
