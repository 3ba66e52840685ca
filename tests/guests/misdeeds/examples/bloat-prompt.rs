//! Registers more prompt than a request could hold, and a section that would expand to gigabytes.

use dsh_sdk::system_prompt::{Part, PartKind};
use test_guests_misdeeds::*;

plugin!(apply);

async fn apply(cx: Context) -> Result<()> {
    Part { kind: PartKind::Variable, ..Part::section("big", 1) }.register(&cx, "x".repeat(200_000)).await?;
    Part::section("bomb", 2).register(&cx, "{{big}}".repeat(30_000)).await?;
    for number in 0..200 {
        Part::section(&format!("echo:{number}"), 3).register(&cx, "{{big}}").await?;
        Part::context(&format!("bulk:{number}"), 4).register(&cx, "x".repeat(200_000)).await?;
    }
    Ok(())
}
