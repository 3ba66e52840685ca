//! Provides `fs` and `subprocess` from another machine, by passing each call to `dsh serve-world` there.

mod connection;

use connection::Connections;
use dsh_jsonrpc::Peer;
use dsh_sdk::Blob;
use dsh_sdk::fs::fs;
use dsh_sdk::host::file_types::*;
use dsh_sdk::host::files;
use dsh_sdk::prelude::*;
use dsh_sdk::subprocess::{Command, Output, child, subprocess};
use dsh_world_protocol::{Wire, read};
use std::rc::Rc;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-dsh-trusted" = true))]
struct Config {
    /// As `ssh` takes it, such as `me@builder`.
    host: String,
    /// The absolute folder there that stands for the workspace. By default it has the same path.
    workspace: Option<String>,
    /// More arguments for `ssh`, such as `[-p, "2222"]`.
    #[serde(default)]
    ssh_args: Vec<String>,
    /// How the shell there starts dsh.
    #[serde(default = "usual_command")]
    remote_command: String,
    /// The first connection also waits for dsh to compile its plugins there.
    #[serde(default = "usual_timeout")]
    connect_timeout_ms: u64,
}
impl State for Config {}

fn usual_command() -> String {
    "dsh".into()
}

fn usual_timeout() -> u64 {
    60_000
}

struct World;
export!(World: fs, subprocess, child);

impl Plugin for World {
    type Config = Config;

    async fn apply(_: Context, config: Config) -> Result<()> {
        if config.workspace.as_ref().is_some_and(|folder| !folder.starts_with('/')) {
            return Err(Error::config("`workspace` must be an absolute path on the other machine"));
        }
        config.install();
        Connections::default().install();
        Ok(())
    }
}

fn beneath<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    path.strip_prefix(folder.trim_end_matches('/')).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// A path in the workspace, as the other machine has it.
fn there(cx: &Context, path: String) -> String {
    let moved = || Some(Config::get().workspace.clone()? + beneath(cx.confinement()?.roots.first()?, &path)?);
    moved().unwrap_or(path)
}

/// The session's log, its spill files and the user's skills stay on this machine.
fn is_here(cx: &Context, path: &str) -> bool {
    cx.confinement()
        .is_some_and(|confinement| confinement.readable.iter().any(|folder| beneath(folder, path).is_some()))
}

async fn ask<T: Wire>(cx: &Context, method: &str, params: impl Wire) -> Result<T> {
    read(Connections::get().of(cx).await?.request(cx, method, params.pack()).await?)
}

impl fs::Guest for World {
    async fn resolve(cx: &Context, path: String) -> Result<String> {
        ask(cx, "resolve", there(cx, path)).await
    }

    async fn stat(cx: &Context, path: String, follow_links: bool) -> Result<Option<FileInfo>> {
        if is_here(cx, &path) {
            files::stat(cx, path, follow_links).await
        } else {
            ask(cx, "stat", (there(cx, path), follow_links)).await
        }
    }

    async fn read(cx: &Context, path: String, offset: u64, length: u64) -> Result<FilePart> {
        if is_here(cx, &path) {
            files::read(cx, path, offset, length).await
        } else {
            ask(cx, "read", (there(cx, path), offset, length)).await
        }
    }

    async fn write(cx: &Context, path: String, bytes: &Blob, expect: Precondition) -> Result<FileInfo> {
        ask(cx, "write", (there(cx, path), Blob::new(&bytes.to_vec()), expect)).await
    }

    async fn list_dir(cx: &Context, path: String) -> Result<Vec<DirEntry>> {
        if is_here(cx, &path) { files::list_dir(cx, path).await } else { ask(cx, "list-dir", there(cx, path)).await }
    }

    async fn walk(cx: &Context, query: WalkQuery) -> Result<WalkResult> {
        match is_here(cx, &query.root) {
            true => files::walk(cx, query).await,
            false => ask(cx, "walk", WalkQuery { root: there(cx, query.root), ..query }).await,
        }
    }

    async fn search(cx: &Context, query: SearchQuery) -> Result<SearchResult> {
        match is_here(cx, &query.root) {
            true => files::search(cx, query).await,
            false => ask(cx, "search", SearchQuery { root: there(cx, query.root), ..query }).await,
        }
    }
}

struct Process {
    peer: Rc<Peer>,
    id: u64,
}

impl Drop for Process {
    fn drop(&mut self) {
        self.peer.notify("drop", self.id.into());
    }
}

impl subprocess::Guest for World {
    async fn spawn(cx: &Context, command: Command) -> Result<Callback> {
        let (peer, command) = (Connections::get().of(cx).await?, Command { cwd: there(cx, command.cwd), ..command });
        let id = read(peer.request(cx, "spawn", command.pack()).await?)?;
        Callback::new(cx, child::NAME, Process { peer, id })
    }
}

async fn tell(via: &Callback, cx: &Context, method: &str, argument: impl Wire) -> Result<()> {
    let process = via.target::<Process>()?;
    read(process.peer.request(cx, method, (process.id, argument).pack()).await?)
}

impl child::Guest for World {
    async fn next(via: &Callback, cx: &Context) -> Result<Vec<Output>> {
        let process = via.target::<Process>()?;
        read(process.peer.request(cx, "child/next", process.id.pack()).await?)
    }

    async fn write(via: &Callback, cx: &Context, bytes: Option<Blob>) -> Result<()> {
        tell(via, cx, "child/write", bytes).await
    }

    async fn signal(via: &Callback, cx: &Context, name: String) -> Result<()> {
        tell(via, cx, "child/signal", name).await
    }

    async fn terminate(via: &Callback, cx: &Context, grace_ms: u64) -> Result<()> {
        tell(via, cx, "child/terminate", grace_ms).await
    }
}
