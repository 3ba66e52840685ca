//! Never finishes starting, although none of its calls exceeds a limit.

use dsh_sdk::prelude::*;
use dsh_sdk::tools::catalog;
use dsh_sdk::{Effect, injection};
use std::cell::Cell;

#[derive(Deserialize, JsonSchema)]
struct Config {
    how: String,
}

struct EndlessStart(Context, Cell<Option<Effect>>);

impl State for EndlessStart {}
export!(EndlessStart: injection);

impl Plugin for EndlessStart {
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
    let EndlessStart(cx, last) = EndlessStart::get();
    if let Some(former) = last.replace(Some(injection::inject(cx, &[], async |_| inject_again())?)) {
        former.dispose();
    }
    Ok(())
}
