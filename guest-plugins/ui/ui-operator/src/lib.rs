//! Offers `dsh:host/operator` and `dsh:host/login` to the user's apps on this machine.

mod servers;

use dsh_sdk::host::operator as host;
use dsh_sdk::host::operator_types::{Configuration, Key, Wiring};
use dsh_sdk::prelude::*;
use dsh_sdk::surface::{CommandLine, startup};
use dsh_sdk::tools::catalog;
use dsh_sdk::ui::operator;
use dsh_sdk::ui::server_types::McpServer;
use dsh_sdk::{available, extra};
use servers::Logins;

#[derive(Default)]
struct Operator {
    logins: Logins,
}
impl State for Operator {}
export!(Operator: operator);

impl Plugin for Operator {
    type Config = NoConfig;

    async fn apply(_: Context, _: NoConfig) -> Result<()> {
        Self::default().install();
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.remote_on_loopback(operator::NAME).optional(catalog::NAME).if_granted(startup::NAME);
    }
}

impl operator::Guest for Operator {
    async fn inspect(cx: &Context) -> Result<Wiring> {
        let owners = if available(catalog::NAME) { catalog::owners(cx).await? } else { Vec::new() };
        let mut wiring = host::inspect();
        for row in &mut wiring.rows {
            let tools = owners.iter().filter(|(_, owner)| *owner == row.id).map(|(tool, _)| tool.as_str());
            extra::set(&mut row.extra, "tools", Vec::from_iter(tools));
        }
        Ok(wiring)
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

    async fn save_disabled(_: &Context, row: String, disabled: bool) -> Result<()> {
        host::save_disabled(row, disabled).await
    }

    async fn inspect_configuration(_: &Context) -> Result<Configuration> {
        Ok(host::inspect_configuration())
    }

    async fn given_flags(cx: &Context) -> Result<Option<CommandLine>> {
        if available(startup::NAME) { startup::given(cx).await.map(Some) } else { Ok(None) }
    }

    async fn mcp_servers(cx: &Context) -> Result<Vec<McpServer>> {
        Ok(Self::inspect(cx).await?.rows.into_iter().filter_map(servers::describe).collect())
    }

    async fn begin_login(cx: &Context, row: String) -> Result<String> {
        Self::get().logins.begin(cx, row).await
    }

    async fn submit_login(_: &Context, row: String, address: String) -> Result<()> {
        Self::get().logins.attempt(&row)?.submit(address.trim())
    }

    async fn finish_login(cx: &Context, row: String) -> Result<()> {
        Self::get().logins.finish(cx, row).await
    }

    async fn log_out(cx: &Context, row: String) -> Result<()> {
        servers::log_out(cx, row).await
    }
}
