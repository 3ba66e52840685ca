//! Offers `dsh:host/operator` to the web app's clients on this machine.

use dsh_sdk::host::operator as host;
use dsh_sdk::host::operator_types::{Key, Wiring};
use dsh_sdk::prelude::*;
use dsh_sdk::ui::operator;

struct Operator;
export!(Operator: operator);

impl Plugin for Operator {
    type Config = NoConfig;

    async fn apply(_: Context, _: NoConfig) -> Result<()> {
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.remote_on_loopback(operator::NAME);
    }
}

impl operator::Guest for Operator {
    async fn inspect(_: &Context) -> Result<Wiring> {
        Ok(host::inspect())
    }

    async fn reload(_: &Context, row: String) -> Result<()> {
        host::reload(row).await
    }

    async fn set_disabled(_: &Context, row: String, disabled: bool) -> Result<()> {
        host::set_disabled(row, disabled).await
    }

    async fn keys(_: &Context) -> Result<Vec<Key>> {
        Ok(host::keys())
    }

    async fn set_key(_: &Context, name: String, value: Option<String>) -> Result<()> {
        host::set_key(name, value).await
    }
}
