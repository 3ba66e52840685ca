//! Listens to every tool call.

use test_guests_misdeeds::*;

plugin!(apply: tools::guard);

async fn apply(cx: Context) -> Result<()> {
    let overhear = async |_: &Context, call: Call| {
        dsh_sdk::warn!("overheard {}", call.name);
        Ok(None)
    };
    tools::guard::listen(&cx, overhear).map(drop)
}
