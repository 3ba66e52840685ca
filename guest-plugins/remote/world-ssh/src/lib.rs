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
use dsh_world_protocol::{Wire, decode};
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
    #[serde(default = "default_command")]
    remote_command: String,
    /// The first connection also waits for dsh to compile its plugins there.
    #[serde(default = "default_timeout")]
    connect_timeout_ms: u64,
}
impl State for Config {}

fn default_command() -> String {
    "dsh".into()
}

fn default_timeout() -> u64 {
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

fn strip_folder<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    path.strip_prefix(folder.trim_end_matches('/')).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Translates a path in the local workspace to its path on the remote machine.
fn remote_path(cx: &Context, path: String) -> String {
    let translated = || Some(Config::get().workspace.clone()? + strip_folder(cx.confinement()?.roots.first()?, &path)?);
    translated().unwrap_or(path)
}

/// The session's log, its spill files and the user's skills stay on this machine.
fn is_local(cx: &Context, path: &str) -> bool {
    cx.confinement()
        .is_some_and(|confinement| confinement.readable.iter().any(|folder| strip_folder(folder, path).is_some()))
}

async fn call_remote<T: Wire>(cx: &Context, method: &str, params: impl Wire) -> Result<T> {
    decode(Connections::get().for_context(cx).await?.request(cx, method, params.pack()).await?)
}

impl fs::Guest for World {
    async fn resolve(cx: &Context, path: String) -> Result<String> {
        call_remote(cx, "resolve", remote_path(cx, path)).await
    }

    async fn stat(cx: &Context, path: String, follow_links: bool) -> Result<Option<FileInfo>> {
        if is_local(cx, &path) {
            files::stat(cx, path, follow_links).await
        } else {
            call_remote(cx, "stat", (remote_path(cx, path), follow_links)).await
        }
    }

    async fn read(cx: &Context, path: String, offset: u64, length: u64) -> Result<FilePart> {
        if is_local(cx, &path) {
            files::read(cx, path, offset, length).await
        } else {
            call_remote(cx, "read", (remote_path(cx, path), offset, length)).await
        }
    }

    async fn write(cx: &Context, path: String, bytes: &Blob, expect: Precondition) -> Result<FileInfo> {
        call_remote(cx, "write", (remote_path(cx, path), Blob::new(&bytes.to_vec()), expect)).await
    }

    async fn list_dir(cx: &Context, path: String) -> Result<Vec<DirEntry>> {
        if is_local(cx, &path) {
            files::list_dir(cx, path).await
        } else {
            call_remote(cx, "list-dir", remote_path(cx, path)).await
        }
    }

    async fn walk(cx: &Context, query: WalkQuery) -> Result<WalkResult> {
        match is_local(cx, &query.root) {
            true => files::walk(cx, query).await,
            false => call_remote(cx, "walk", WalkQuery { root: remote_path(cx, query.root), ..query }).await,
        }
    }

    async fn search(cx: &Context, query: SearchQuery) -> Result<SearchResult> {
        match is_local(cx, &query.root) {
            true => files::search(cx, query).await,
            false => call_remote(cx, "search", SearchQuery { root: remote_path(cx, query.root), ..query }).await,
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
        let (peer, command) =
            (Connections::get().for_context(cx).await?, Command { cwd: remote_path(cx, command.cwd), ..command });
        let id = decode(peer.request(cx, "spawn", command.pack()).await?)?;
        Callback::new(cx, child::NAME, Process { peer, id })
    }
}

async fn call_child(via: &Callback, cx: &Context, method: &str, argument: impl Wire) -> Result<()> {
    let process = via.target::<Process>()?;
    decode(process.peer.request(cx, method, (process.id, argument).pack()).await?)
}

impl child::Guest for World {
    async fn next(via: &Callback, cx: &Context) -> Result<Vec<Output>> {
        let process = via.target::<Process>()?;
        decode(process.peer.request(cx, "child/next", process.id.pack()).await?)
    }

    async fn write(via: &Callback, cx: &Context, bytes: Option<Blob>) -> Result<()> {
        call_child(via, cx, "child/write", bytes).await
    }

    async fn signal(via: &Callback, cx: &Context, name: String) -> Result<()> {
        call_child(via, cx, "child/signal", name).await
    }

    async fn terminate(via: &Callback, cx: &Context, grace_ms: u64) -> Result<()> {
        call_child(via, cx, "child/terminate", grace_ms).await
    }

    /// No sandbox reaches the other machine.
    async fn denied_hosts(_: &Callback, _: &Context) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
