//! Fails to start, with terminal control codes as the reason.

use test_guests_misdeeds::*;

plugin!(apply);

async fn apply(_: Context) -> Result<()> {
    Err(Error::config(CONTROL_CODES))
}
