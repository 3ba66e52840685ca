//! Mounts a child from a file, in a scope that it closes when told to act.

use dsh_sdk::Scope;
use dsh_sdk::children::{self, ChildRow, Component};
use dsh_sdk::host::files;
use dsh_sdk::prelude::*;
use std::cell::Cell;
use test_guests_lab::controlled::{self, exports::acme::lab::control};

#[derive(Deserialize, JsonSchema)]
struct Config {
    file: String,
    config: String,
    grants: String,
}

struct Parent(Cell<Option<Scope>>);

impl State for Parent {}
export!(Parent: controlled);

impl Plugin for Parent {
    type Config = Config;

    async fn apply(cx: Context, Config { file, config, grants }: Config) -> Result<()> {
        let (component, scope) = (Component::Binary(files::read(&cx, file, 0, 8 << 20).await?.bytes), Scope::new(&cx));
        children::mount(&scope.context(), ChildRow { name: "child".into(), component, config, grants, extra: None })
            .await?;
        Self(Cell::new(Some(scope))).install();
        Ok(())
    }
}

impl control::Guest for Parent {
    async fn act(_: &Context) -> Result<Vec<String>> {
        Self::get().0.take();
        Ok(Vec::new())
    }

    async fn crash(_: &Context) -> Result<()> {
        panic!("as asked")
    }
}
