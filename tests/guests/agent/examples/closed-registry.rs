//! Offers the tool registry's service, without opening it to all.

use dsh_sdk::prelude::*;
use dsh_sdk::tools::{Definition, registry};

struct Closed;
export!(Closed: registry);

impl Plugin for Closed {
    type Config = NoConfig;

    async fn apply(_: Context, _: NoConfig) -> Result<()> {
        Ok(())
    }
}

impl registry::Guest for Closed {
    async fn register(_: &Context, _: Definition, _: Callback) -> Result<()> {
        Ok(())
    }
}
