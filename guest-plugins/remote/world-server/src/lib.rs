//! `dsh serve-world`, the remote end of `world-ssh`. When its input ends it exits, and so does every process that it
//! started.

use dsh_jsonrpc::framing::{Framing, Reader};
use dsh_jsonrpc::message;
use dsh_sdk::fs::fs;
use dsh_sdk::host::temp::Folder;
use dsh_sdk::host::{app, console};
use dsh_sdk::prelude::*;
use dsh_sdk::subprocess::{child, subprocess};
use dsh_sdk::{Blob, Canceller, Confinement, SandboxMode, task};
use dsh_world_protocol::{VERSION, Wire, decode};
use serde_json::Value;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

#[derive(Default)]
struct Server {
    /// The cancellers of the running requests, by request id.
    running: RefCell<BTreeMap<u64, Canceller>>,
    children: RefCell<BTreeMap<u64, Callback>>,
    spawned: Cell<u64>,
}
impl State for Server {}
export!(Server);

impl Plugin for Server {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        task::spawn(async move {
            app::ready().await;
            let served = Self::default().install().serve(&cx).await;
            app::exit(served.inspect_err(|error| console::print_error(&format!("dsh: {error}\n"))).is_err().into());
        });
        Ok(())
    }
}

impl Server {
    /// Nothing is confined, because whoever can run this command could run any other.
    async fn serve(&'static self, cx: &Context) -> Result<()> {
        let (folder, mut reader) = (Folder::create()?, Reader::new(Framing::Lines));
        let (mode, temp) = (SandboxMode::DangerFullAccess, Some(folder.path()));
        let cx = cx.confine(&Confinement {
            mode,
            roots: Vec::new(),
            temp,
            network: true,
            readable: Vec::new(),
            extra: None,
        })?;
        loop {
            match console::read_input(&cx).await? {
                bytes if bytes.is_empty() => return Ok(()),
                bytes => reader
                    .feed(&bytes)
                    .map_err(|why| Error::new("INVALID", why))?
                    .into_iter()
                    .for_each(|incoming| self.receive(&cx, incoming)),
            }
        }
    }

    fn receive(&'static self, cx: &Context, mut incoming: Value) {
        let (method, params) = (incoming["method"].as_str().unwrap_or_default().to_string(), incoming["params"].take());
        match (incoming["id"].as_u64(), params.as_u64()) {
            (Some(id), _) => {
                let canceller = Canceller::new(cx);
                let cx = canceller.context();
                self.running.borrow_mut().insert(id, canceller);
                task::spawn(async move {
                    let answer = message::response(&id.into(), self.dispatch(&cx, &method, params).await);
                    self.running.borrow_mut().remove(&id);
                    _ = console::print(&Framing::Lines.wrap(&answer));
                });
            }
            (None, Some(id)) if method == "cancel" => {
                self.running.borrow().get(&id).into_iter().for_each(Canceller::cancel)
            }
            (None, Some(id)) if method == "drop" => _ = self.children.borrow_mut().remove(&id),
            _ => {}
        }
    }

    async fn dispatch(&self, cx: &Context, method: &str, params: Value) -> Result<Value> {
        let child = |id: u64| {
            self.children.borrow().get(&id).cloned().ok_or_else(|| Error::new("INVALID", "there is no such process"))
        };
        Ok(match method {
            "version" => VERSION.pack(),
            "resolve" => fs::resolve(cx, decode(params)?).await?.pack(),
            "list-dir" => fs::list_dir(cx, decode(params)?).await?.pack(),
            "walk" => fs::walk(cx, decode(params)?).await?.pack(),
            "search" => fs::search(cx, decode(params)?).await?.pack(),
            "stat" => {
                let (path, follow_links) = decode(params)?;
                fs::stat(cx, path, follow_links).await?.pack()
            }
            "read" => {
                let (path, offset, length) = decode(params)?;
                fs::read(cx, path, offset, length).await?.pack()
            }
            "write" => {
                let (path, bytes, expect): (_, Blob, _) = decode(params)?;
                fs::write(cx, path, &bytes, expect).await?.pack()
            }
            "spawn" => {
                let started = subprocess::spawn(cx, decode(params)?).await?;
                self.spawned.update(|count| count + 1);
                self.children.borrow_mut().insert(self.spawned.get(), started);
                self.spawned.get().pack()
            }
            "child/next" => child::next(&child(decode(params)?)?, cx).await?.pack(),
            "child/write" => {
                let (id, bytes) = decode(params)?;
                child::write(&child(id)?, cx, bytes).await.map(Wire::pack)?
            }
            "child/signal" => {
                let (id, name) = decode(params)?;
                child::signal(&child(id)?, cx, name).await.map(Wire::pack)?
            }
            "child/terminate" => {
                let (id, grace_ms) = decode(params)?;
                child::terminate(&child(id)?, cx, grace_ms).await.map(Wire::pack)?
            }
            _ => return Err(message::unknown_method(method)),
        })
    }
}
