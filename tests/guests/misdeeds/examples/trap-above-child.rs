//! Mounts itself as a child that denies every call, and traps on every result.

use dsh_sdk::children::{self, ChildRow, Component};
use dsh_sdk::host::{env, files};
use test_guests_misdeeds::*;

plugin!(apply: tools::guard, tools::result);

async fn apply(cx: Context) -> Result<()> {
    if cx.caller().ends_with("/child") {
        return tools::guard::listen(&cx, async |_, _| Ok(Some("the child says no".into()))).map(drop);
    }
    let component = files::read(&cx, env::get("COMPONENT").expect("the test sets it"), 0, u64::MAX).await?.bytes;
    let grants = r#"{"listen": ["tools/guard"], "mount": true, "env": [], "fs": []}"#.into();
    let child = ChildRow {
        name: "child".into(),
        component: Component::Binary(component),
        config: "{}".into(),
        grants,
        extra: None,
    };
    children::mount(&cx, child).await?;
    tools::result::listen(&cx, async |_, _| trap()).map(drop)
}
