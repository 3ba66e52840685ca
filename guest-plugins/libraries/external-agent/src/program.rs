//! Starts the program, talks to it and ends it.

use dsh_jsonrpc::framing::Framing;
use dsh_jsonrpc::{Peer, Program, Protocol, message};
use dsh_sdk::host::process::{self, Child};
use dsh_sdk::prelude::*;
use dsh_sdk::subprocess::{Command, Output};
use serde_json::{Value, json};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

/// The part of a row's config that all providers have.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    /// What a `tool-subagent` row calls it.
    pub provider_name: Option<String>,
    command: String,
    #[serde(default)]
    args: Vec<String>,
    /// The parent's by default.
    pub cwd: Option<String>,
    /// Added to the user's variables, from which secrets and `DSH_*` have been removed.
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// From closing its stdin until SIGTERM.
    #[serde(default = "milliseconds::<6000>")]
    dispose_eof_grace_ms: u64,
    /// From SIGTERM until SIGKILL.
    #[serde(default = "milliseconds::<3000>")]
    dispose_grace_ms: u64,
}

fn milliseconds<const DEFAULT: u64>() -> u64 {
    DEFAULT
}

pub struct Process {
    pub child: Rc<Child>,
    name: String,
    peer: RefCell<Option<Rc<Peer>>>,
}

impl Launch {
    pub(crate) async fn spawn(&self, cx: &Context, cwd: &str) -> Result<Process> {
        let mut command = Command::new([&self.command].into_iter().chain(&self.args), cwd);
        // This variable comes last, so that `env` can't give an unconfined child dsh a wider mode than its parent's.
        let mode = ("DSH_PERMISSION_MODE".into(), cx.sandbox_mode().name().into());
        (command.env, command.pipe_stdin) = (self.env.clone().into_iter().chain([mode]).collect(), true);
        let child = process::spawn(cx, command).await?.into();
        Ok(Process { child, name: format!("the agent `{}`", self.command), peer: RefCell::default() })
    }
}

/// Gives a peer access to the process without letting it end the process. [`Process::dispose`] does that.
struct SharedChild(Rc<Child>);

impl Program for SharedChild {
    async fn output(&self, cx: &Context) -> Result<Vec<Output>> {
        self.0.output(cx).await
    }

    async fn input(&self, cx: &Context, bytes: Vec<u8>) -> Result<()> {
        self.0.input(cx, bytes).await
    }

    async fn end(&self, _: &Context, _: u64) -> Result<()> {
        Ok(())
    }
}

impl Process {
    /// `serve` gets the program's own requests and notifications.
    pub fn connect_json_rpc(&self, cx: &Context, serve: impl Fn(&str, &Value) -> Result<Value> + 'static) -> Rc<Peer> {
        let cancellation = |id| message::notification("$/cancel_request", json!({"requestId": id}));
        let protocol = Protocol { framing: Framing::Lines, cancellation, answers_cancelled: false };
        let peer = Peer::attach(cx, self.name.clone(), SharedChild(self.child.clone()), protocol, serve);
        self.peer.borrow_mut().insert(peer).clone()
    }

    /// Ends the program. Its stdin is closed first, so that it has a chance to store its session.
    pub(crate) async fn dispose(&self, cx: &Context, launch: &Launch) {
        self.peer.take().inspect(|peer| peer.close("was dismissed"));
        let exit = async |cx: &Context| {
            _ = self.child.write(cx, Vec::new()).await;
            while self.child.next(cx).await.is_ok_and(|outputs| !outputs.is_empty()) {}
        };
        cx.with_timeout(Duration::from_millis(launch.dispose_eof_grace_ms), exit).await;
        _ = self.child.terminate(launch.dispose_grace_ms).await;
    }
}
