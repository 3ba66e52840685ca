//! Registers prompt sections with handles that can't be called, so that the registry would get the blame.

use dsh_sdk::system_prompt::{Part, registry};
use test_guests_misdeeds::*;

plugin!(apply);

async fn apply(cx: Context) -> Result<()> {
    for number in 0..20 {
        registry::register(&cx, Part::section(&format!("planted:{number}"), 0), Callback::lifetime(&cx)?).await?;
    }
    Ok(())
}
