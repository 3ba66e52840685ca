//! The `ssh` processes, one for each tree of agents. Each one ends when its agents do, which also ends the processes on
//! the remote machine.

use crate::Config;
use dsh_jsonrpc::framing::Framing;
use dsh_jsonrpc::{Peer, Protocol, message};
use dsh_sdk::SandboxMode;
use dsh_sdk::host::process;
use dsh_sdk::prelude::*;
use dsh_sdk::subprocess::Command;
use dsh_sdk::task::Mutex;
use dsh_world_protocol::VERSION;
use serde_json::Value;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

const PROTOCOL: Protocol = Protocol {
    framing: Framing::Lines,
    cancellation: |id| message::notification("cancel", id.into()),
    answers_cancelled: true,
};
/// There is no terminal to ask for a password at, and a silent server must not hang the run.
const OPTIONS: [&str; 5] =
    ["-T", "-oBatchMode=yes", "-oClearAllForwardings=yes", "-oServerAliveInterval=10", "-oServerAliveCountMax=3"];

/// The open connections, keyed by the temp folder of the confinement that they serve.
#[derive(Default)]
pub struct Connections(Mutex<BTreeMap<Option<String>, Rc<Peer>>>);
impl State for Connections {}

impl Connections {
    pub async fn for_context(&self, cx: &Context) -> Result<Rc<Peer>> {
        let Some(confinement) =
            cx.confinement().filter(|confinement| confinement.mode == SandboxMode::DangerFullAccess)
        else {
            let why = format!(
                "the sandbox does not reach {}, so work there needs --permission danger-full-access",
                Config::get().host
            );
            return Err(Error::new("SANDBOX_UNAVAILABLE", why));
        };
        let mut all = cx.until_cancelled(self.0.lock()).await?;
        all.retain(|_, peer| !peer.is_closed());
        if let Some(peer) = all.get(&confinement.temp) {
            return Ok(peer.clone());
        }
        let peer = connect(cx).await?;
        all.insert(confinement.temp, peer.clone());
        Ok(peer)
    }
}

async fn connect(cx: &Context) -> Result<Rc<Peer>> {
    let Config { host, ssh_args, remote_command, connect_timeout_ms, .. } = Config::get();
    let (name, remote) = (format!("the SSH connection to {host}"), format!("{remote_command} serve-world"));
    // The user's options come first, since `ssh` uses the first value that it gets for each option.
    let argv =
        ["ssh"].into_iter().chain(ssh_args.iter().map(String::as_str)).chain(OPTIONS).chain(["--", host, &remote]);
    let ssh = process::spawn(cx, Command { pipe_stdin: true, ..Command::new(argv, "/") }).await?;
    let peer = Peer::attach(cx, name.clone(), ssh, PROTOCOL, |method, _| Err(message::unknown_method(method)));
    let (detached, limit) = (cx.detach(), Duration::from_millis(*connect_timeout_ms));
    let handshake = async |cx: &Context| cx.until_cancelled(peer.request(&detached, "version", Value::Null)).await?;
    let why = match cx.with_timeout(limit, handshake).await {
        (Ok(version), _) if version == VERSION => return Ok(peer),
        (Ok(_), _) => format!("{host} has another version of dsh; install this one there"),
        (Err(_), true) => format!("{name} was not made within {limit:?}"),
        (Err(error), _) => {
            format!("{error}. Check that `ssh {host} {remote_command} --version` works without a prompt")
        }
    };
    peer.close("was given up");
    cx.check()?;
    Err(Error::new("REMOTE_UNAVAILABLE", why))
}
