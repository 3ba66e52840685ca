//! Registers a prompt section with an unknown variable, and one that traps.

use dsh_sdk::system_prompt::{self, Part};
use test_guests_misdeeds::*;

plugin!(apply: system_prompt::text);

async fn apply(cx: Context) -> Result<()> {
    Part::section("unknown", 1).register(&cx, "Broken {{nothing}}").await?;
    Part::section("trapping", 2).register_computed(&cx, async |_, _| trap()).await.map(drop)
}
