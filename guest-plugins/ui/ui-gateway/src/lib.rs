//! The web app's server. It decides who may call, and serves whichever services plugins mark as remote.

mod calls;
mod plugin_routes;
mod routes;
mod socket;
mod token;
mod trust;

use dsh_sdk::host::server::Listener;
use dsh_sdk::host::{app, console};
use dsh_sdk::prelude::*;
use dsh_sdk::ui::{page, server};
use dsh_sdk::{task, text};
use token::Secrets;
use trust::TrustedHosts;

/// The size limit of a request's body, and of a message on a socket.
const MAX_MESSAGE_BYTES: u64 = 64 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-dsh-trusted" = true))]
struct Config {
    /// A host and a port.
    address: String,
    /// Names besides loopback that a request's `Host` may have. One without a port stands for every port.
    #[serde(default)]
    trusted_hosts: Vec<String>,
    /// Whether to open a browser.
    #[serde(default)]
    open: bool,
}

struct Gateway {
    listener: Listener,
    trust: TrustedHosts,
    secrets: Secrets,
}
impl State for Gateway {}
export!(Gateway: server);

impl Plugin for Gateway {
    type Config = Config;

    async fn apply(cx: Context, Config { address, mut trusted_hosts, open }: Config) -> Result<()> {
        let listener = Listener::bind(address).await.map_err(|error| match error.is("ADDRESS_IN_USE") {
            true => Error::new(&error.code, format!("{error}; stop that, or choose another port with --port")),
            false => error,
        })?;
        trusted_hosts.push(listener.origin().trim_start_matches("http://").into());
        let this =
            Self { listener, trust: TrustedHosts::new(trusted_hosts).map_err(Error::config)?, secrets: Secrets::new() }
                .install();
        task::spawn(async move {
            app::ready().await;
            if let Err(error) = this.serve(&cx, open).await {
                console::print_error(&format!("dsh: {}\n", text::escape_controls(&error.message)));
                app::exit(1);
            }
        });
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(server::NAME, "webServer").optional(page::NAME).if_granted(dsh_sdk::ui::routes::NAME);
    }
}

impl Gateway {
    async fn serve(&self, cx: &Context, opens_browser: bool) -> Result<()> {
        // Without the page's row, the remote services are still of use.
        page::get(cx, "/".into())
            .await
            .map(drop)
            .or_else(|error| if error.is("NOT_BUILT") { Err(error) } else { Ok(()) })?;
        console::print(&format!("dsh web: {}/#token={}\n", self.listener.origin(), self.secrets.token))?;
        if opens_browser {
            self.listener.open_browser(&format!("/#ticket={}", self.secrets.issue_ticket()));
        }
        while let Ok(exchange) = self.listener.accept(cx).await {
            task::spawn(routes::serve(cx.clone(), exchange));
        }
        Ok(())
    }
}

impl server::Guest for Gateway {
    async fn url(_: &Context) -> Result<String> {
        Ok(Self::get().listener.origin())
    }
}
