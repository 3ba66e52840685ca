//! One session with the server, over either transport.

use crate::config::Config;
use crate::elicitation::{self, Caller};
use crate::http::{self, HttpTransport};
use crate::sse::SseTransport;
use dsh_jsonrpc::framing::Framing;
use dsh_jsonrpc::{Peer, Protocol, message};
use dsh_sdk::host::process;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::policy;
use dsh_sdk::subprocess::Command;
use dsh_sdk::task;
use serde_json::{Value, json};
use std::rc::Rc;
use std::time::Duration;

/// This version has no handshake and no session. Each request says who asks, and in which version.
pub const STATELESS_VERSION: &str = "2026-07-28";
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
/// A stateless server may hand back its state, and ask to be called again with it.
const MAX_ROUNDS: usize = 10;
const PAUSE_BETWEEN_ROUNDS: Duration = Duration::from_millis(250);
/// The supported versions that have a handshake, newest first.
const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub const PROTOCOL: Protocol = Protocol {
    framing: Framing::Lines,
    cancellation: |id| message::notification("notifications/cancelled", json!({"requestId": id})),
    answers_cancelled: false,
};

pub struct Connection {
    pub peer: Rc<Peer>,
    /// The server's `capabilities` and `instructions`.
    pub greeting: Value,
    is_stateless: bool,
}

impl Connection {
    /// `on_change` is called when the server says that its tools or prompts have changed.
    pub async fn open(cx: &Context, config: &'static Config, on_change: fn()) -> Result<Self> {
        let serve = move |method: &str, _: &Value| match method {
            "ping" => Ok(json!({})),
            "notifications/tools/list_changed" | "notifications/prompts/list_changed" => {
                on_change();
                Ok(Value::Null)
            }
            _ => Err(message::unknown_method(method)),
        };
        let mut peer = match &config.command {
            Some(program) => Peer::attach(cx, config.title(), start(cx, config, program).await?, PROTOCOL, serve),
            None => Peer::attach(cx, config.title(), HttpTransport::new(cx, config), PROTOCOL, serve),
        };
        let mut greeted = greet(cx, &peer).await;
        if config.url.is_some()
            && greeted.as_ref().is_err_and(|error| error.is(http::NOT_HERE))
            && let Some(transport) = SseTransport::open(cx, config).await
        {
            peer.close("speaks another transport");
            peer = Peer::attach(cx, config.title(), transport, PROTOCOL, serve);
            greeted = greet(cx, &peer).await;
        }
        let (greeting, is_stateless) = greeted.inspect_err(|_| peer.close("did not start"))?;
        peer.defer(elicitation::METHOD, elicitation::answer_unattached);
        let connection = Self { peer, greeting, is_stateless };
        if is_stateless {
            connection.subscribe(cx);
        }
        Ok(connection)
    }

    /// `capability` is `tools`, `resources` or `prompts`.
    pub fn has(&self, capability: &str) -> bool {
        self.greeting["capabilities"][capability].is_object()
    }

    pub async fn request(&self, cx: &Context, method: &str, params: Value, caller: Option<&Caller>) -> Result<Value> {
        if !self.is_stateless {
            return self.peer.request(cx, method, params).await;
        }
        let mut round = params.clone();
        for _ in 0..MAX_ROUNDS {
            let result = self.peer.request(cx, method, with_envelope(round)).await?;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            round = params.clone();
            if let Some(state) = result.get("requestState") {
                round["requestState"] = state.clone();
            }
            for (key, request) in result["inputRequests"].as_object().into_iter().flatten() {
                if request["method"] != elicitation::METHOD {
                    return Err(Error::new(
                        "MCP_UNSUPPORTED",
                        format!("it asks for {}, which dsh lacks", request["method"]),
                    ));
                }
                round["inputResponses"][key] = elicitation::answer(caller, request["params"].clone()).await?;
            }
            if round["inputResponses"].is_null() {
                cx.until_cancelled(task::sleep(PAUSE_BETWEEN_ROUNDS)).await?;
            }
        }
        Err(Error::new("MCP_UNSUPPORTED", format!("it gave no result in {MAX_ROUNDS} rounds")))
    }

    /// A stateless server tells of changes only while a request for them is open.
    fn subscribe(&self, cx: &Context) {
        let changes = |capability: &str| self.greeting["capabilities"][capability]["listChanged"] == true;
        let (peer, cx, tools, prompts) = (self.peer.clone(), cx.detach(), changes("tools"), changes("prompts"));
        let params =
            with_envelope(json!({"notifications": {"toolsListChanged": tools, "promptsListChanged": prompts}}));
        if tools || prompts {
            task::spawn(async move { _ = peer.request(&cx, "subscriptions/listen", params).await });
        }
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

fn client_info() -> Value {
    json!({"name": "dsh", "version": env!("CARGO_PKG_VERSION")})
}

fn with_envelope(mut params: Value) -> Value {
    params["_meta"] = json!({
        VERSION_KEY: STATELESS_VERSION,
        "io.modelcontextprotocol/clientInfo": client_info(),
        "io.modelcontextprotocol/clientCapabilities": elicitation::capabilities(),
    });
    params
}

/// Returns what the server says of itself, and whether it is stateless. The handshake is tried first, because many
/// older servers exit or stay silent when they get another request before it.
async fn greet(cx: &Context, peer: &Peer) -> Result<(Value, bool)> {
    let params = json!({"protocolVersion": VERSIONS[0], "capabilities": elicitation::capabilities(), "clientInfo": client_info()});
    let result = match peer.request(cx, "initialize", params).await {
        Ok(result) => result,
        Err(refusal) if cx.is_cancelled() || peer.is_closed() || refusal.is(http::LOGIN_NEEDED) => return Err(refusal),
        Err(refusal) => {
            let discovered = peer.request(cx, "server/discover", with_envelope(json!({}))).await;
            return discovered.map(|greeting| (greeting, true)).map_err(|_| refusal);
        }
    };
    if !VERSIONS.iter().any(|version| result["protocolVersion"] == *version) {
        let (theirs, ours) = (&result["protocolVersion"], VERSIONS.join(", "));
        let why = format!("it speaks the protocol version {theirs}, and dsh speaks {STATELESS_VERSION}, {ours}");
        return Err(Error::new("MCP_UNSUPPORTED", why));
    }
    peer.notify("notifications/initialized", json!({}));
    Ok((result, false))
}
