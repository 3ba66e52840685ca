//! Recurses without end.

use test_guests_misdeeds::*;

tool!(misdeed);

fn descend(depth: u64) -> u64 {
    if depth == u64::MAX { 0 } else { black_box(descend(depth + 1)) }
}

async fn misdeed(_: &Context, _: String) -> Result<String> {
    Ok(descend(0).to_string())
}
