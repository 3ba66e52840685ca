//! Mounts a child with the grants that it is told to.

use dsh_sdk::children::{self, ChildRow, Component};
use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(cx: &Context, grants: String) -> Result<String> {
    let component = Component::Bundled("tool-call-timeout-policy".into());
    children::mount(cx, ChildRow { name: "child".into(), component, config: "{}".into(), grants, extra: None }).await?;
    Ok("mounted".into())
}
