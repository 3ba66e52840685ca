//! WASI 0.2, for plugins whose language runtime needs it.
//!
//! wasmtime-wasi supplies streams, clocks and open handles. Every function that names a path, an address or a
//! variable is implemented here, on the same checks as `dsh:host`. WASI calls carry no context, so they are the
//! row's own work.

mod cli;
mod filesystem;
mod folders;
mod http;
mod output;
mod peers;
mod sockets;

use crate::files::grants::FsGrant;
use crate::view::pure_view;
use crate::{Granted, Machine, View};
use dsh_kernel::{Instance, State};
use std::sync::Arc;
use tracing::Level;
use wasmtime::Result;
use wasmtime::component::{HasData, Linker, ResourceTable};
use wasmtime_wasi::WasiCtx;
use wasmtime_wasi::clocks::{WasiClocks, WasiClocksCtxView};
use wasmtime_wasi::p2::bindings::{clocks, io, random};
use wasmtime_wasi::random::WasiRandom;

/// A WASI handle can hold a descriptor and buffers, so it counts as this many towards `limits.handles`.
const HANDLE_WEIGHT: usize = 4;
const MAX_RANDOM_BYTES: u64 = 1 << 20;

/// An instance's WASI state, built at its first WASI call.
pub(crate) struct LazyState {
    /// The `fs` grants with their links unresolved, since the guest knows its folders by these names.
    fs_as_written: Vec<FsGrant>,
    built: Option<Box<Wasi>>,
}

impl LazyState {
    pub fn new(fs_as_written: Vec<FsGrant>) -> Self {
        Self { fs_as_written, built: None }
    }
}

struct Wasi {
    instance: Arc<Instance>,
    machine: Arc<Machine>,
    ctx: WasiCtx,
    /// This table is separate from the kernel's, since these handles never cross to another plugin and have a lower
    /// limit.
    table: ResourceTable,
    env: Vec<String>,
    stdout: output::Lines,
    stderr: output::Lines,
    folders: folders::Folders,
    peers: Arc<peers::Peers>,
    http: http::Http,
}

impl Wasi {
    fn new(instance: &Arc<Instance>, granted: &Granted) -> Self {
        let peers = Arc::new(peers::Peers::new(granted.http.clone()));
        let mut table = ResourceTable::new();
        table.set_max_capacity(instance.limits().handles as usize / HANDLE_WEIGHT);
        let mut ctx = WasiCtx::builder();
        sockets::configure(ctx.max_random_size(MAX_RANDOM_BYTES), instance.clone(), peers.clone());
        Self {
            instance: instance.clone(),
            machine: granted.machine.clone(),
            ctx: ctx.build(),
            table,
            env: granted.env.clone(),
            stdout: output::Lines::logged_by(instance.clone()),
            stderr: output::Lines::logged_by(instance.clone()),
            folders: folders::Folders::new(granted.fs.clone(), granted.wasi.fs_as_written.clone()),
            peers,
            http: http::Http::new(instance, granted),
        }
    }
}

fn wasi(state: &mut State) -> &mut Wasi {
    state.instance.note_side_effect("it used WASI's clocks, files or network");
    pure(state)
}

fn seeded(state: &mut State) -> &mut Wasi {
    state.instance.note_randomness();
    pure(state)
}

/// For what a language's runtime asks for as it starts, and what by itself keeps no row from being dormant.
fn pure(state: &mut State) -> &mut Wasi {
    let View { instance, granted, .. } = pure_view(state);
    let built = granted.wasi.built.take().unwrap_or_else(|| Box::new(Wasi::new(instance, granted)));
    granted.wasi.built.insert(built)
}

struct HasWasi;

impl HasData for HasWasi {
    type Data<'a> = &'a mut Wasi;
}

struct HasTable;

impl HasData for HasTable {
    type Data<'a> = &'a mut ResourceTable;
}

/// The linker matches an import of any 0.2 version to the one that is defined.
pub(crate) fn link(linker: &mut Linker<State>, imports: &[String]) -> Result<()> {
    if !imports.iter().any(|name| name.starts_with("wasi:")) {
        return Ok(());
    }
    io::error::add_to_linker::<_, HasTable>(linker, |state| &mut pure(state).table)?;
    io::poll::add_to_linker::<_, HasTable>(linker, |state| &mut pure(state).table)?;
    io::streams::add_to_linker::<_, HasTable>(linker, |state| &mut pure(state).table)?;
    clocks::monotonic_clock::add_to_linker::<_, WasiClocks>(linker, clocks_view)?;
    clocks::wall_clock::add_to_linker::<_, WasiClocks>(linker, clocks_view)?;
    random::random::add_to_linker::<_, WasiRandom>(linker, |state| seeded(state).ctx.random())?;
    random::insecure::add_to_linker::<_, WasiRandom>(linker, |state| seeded(state).ctx.random())?;
    random::insecure_seed::add_to_linker::<_, WasiRandom>(linker, |state| seeded(state).ctx.random())?;
    cli::link(linker)?;
    filesystem::link(linker)?;
    sockets::link(linker)?;
    http::link(linker)
}

fn clocks_view(state: &mut State) -> WasiClocksCtxView<'_> {
    let Wasi { ctx, table, .. } = wasi(state);
    WasiClocksCtxView { ctx: ctx.clocks(), table }
}

/// Logs a guest's output, or the reason behind a WASI error code, which cannot carry a message itself.
fn log_info(instance: &Instance, message: &str) {
    // The result is ignored, since only warnings and errors can exceed the log's limit.
    _ = instance.log(Level::INFO, message);
}
