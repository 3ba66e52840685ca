//! One session with the server, over either transport.

use crate::config::Config;
use crate::http::HttpTransport;
use dsh_jsonrpc::framing::Framing;
use dsh_jsonrpc::{Peer, Protocol, message};
use dsh_sdk::host::process;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::policy;
use dsh_sdk::subprocess::Command;
use serde_json::{Value, json};
use std::rc::Rc;

/// The supported protocol versions, newest first.
const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub const PROTOCOL: Protocol = Protocol {
    framing: Framing::Lines,
    cancellation: |id| message::notification("notifications/cancelled", json!({"requestId": id})),
    answers_cancelled: false,
};

pub struct Connection {
    pub peer: Rc<Peer>,
    pub has_tools: bool,
}

impl Connection {
    /// `on_change` is called when the server says that its tools have changed.
    pub async fn open(cx: &Context, config: &'static Config, on_change: fn()) -> Result<Self> {
        let serve = move |method: &str, _: &Value| match method {
            "ping" => Ok(json!({})),
            "notifications/tools/list_changed" => {
                on_change();
                Ok(Value::Null)
            }
            _ => Err(message::unknown_method(method)),
        };
        let peer = match &config.command {
            Some(program) => Peer::attach(cx, config.title(), start(cx, config, program).await?, PROTOCOL, serve),
            None => Peer::attach(cx, config.title(), HttpTransport::new(cx, config), PROTOCOL, serve),
        };
        let has_tools = initialize(cx, &peer).await.inspect_err(|_| peer.close("did not start"))?;
        Ok(Self { peer, has_tools })
    }
}

/// Starts the server on this machine even if the agent works on a remote one, since the local host holds the server's
/// secrets.
async fn start(cx: &Context, config: &Config, program: &String) -> Result<process::Child> {
    let cx = policy::confine(cx, config.session.clone()).await?;
    let workspace = cx.confinement().and_then(|confinement| confinement.roots.into_iter().next()).unwrap_or("/".into());
    let cwd = match &config.cwd {
        Some(cwd) if cwd.starts_with('/') => cwd.clone(),
        cwd => format!("{workspace}/{}", cwd.as_deref().unwrap_or_default()),
    };
    let mut command = Command::new([program].into_iter().chain(&config.args), cwd);
    (command.env, command.pipe_stdin) = (config.env.clone().into_iter().collect(), true);
    process::spawn(&cx, command).await
}

/// Performs the handshake and returns whether the server has tools.
async fn initialize(cx: &Context, peer: &Peer) -> Result<bool> {
    let client = json!({"name": "dsh", "version": env!("CARGO_PKG_VERSION")});
    let params = json!({"protocolVersion": VERSIONS[0], "capabilities": {}, "clientInfo": client});
    let result = peer.request(cx, "initialize", params).await?;
    if !VERSIONS.iter().any(|version| result["protocolVersion"] == *version) {
        let why = format!(
            "it speaks the protocol version {}, and dsh speaks {}",
            result["protocolVersion"],
            VERSIONS.join(", ")
        );
        return Err(Error::new("MCP_UNSUPPORTED", why));
    }
    peer.notify("notifications/initialized", json!({}));
    Ok(result["capabilities"]["tools"].is_object())
}
