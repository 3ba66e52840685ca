//! Never finishes starting, although no one call of its own passes a limit.

use dsh_sdk::prelude::*;
use dsh_sdk::tools::catalog;
use dsh_sdk::{Effect, injection};
use std::cell::Cell;

#[derive(Deserialize, JsonSchema)]
struct Config {
    how: String,
}

struct Restless(Context, Cell<Option<Effect>>);

impl State for Restless {}
export!(Restless: injection);

impl Plugin for Restless {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let this = Self(cx, Cell::new(None)).install();
        if config.how == "injections" {
            return inject_again();
        }
        let ask = async || while catalog::schemas(&this.0).await.is_ok() {};
        futures::join!(ask(), ask(), ask());
        Ok(())
    }
}

fn inject_again() -> Result<()> {
    let Restless(cx, last) = Restless::get();
    if let Some(former) = last.replace(Some(injection::inject(cx, &[], async |_| inject_again())?)) {
        former.dispose();
    }
    Ok(())
}
