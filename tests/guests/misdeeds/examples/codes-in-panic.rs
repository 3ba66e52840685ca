//! Panics with terminal control codes.

use test_guests_misdeeds::*;

plugin!(apply);

async fn apply(_: Context) -> Result<()> {
    panic!("{CONTROL_CODES}")
}
