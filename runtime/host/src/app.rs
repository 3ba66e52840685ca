//! What the plugin that is the app sees of the process: its arguments, start-up, signals and exit code.

use crate::{HasView, View, view};
pub use bindings::dsh::host::app::StopSignal;
use bindings::dsh::host::app::{self, Host, HostWithStore};
use dsh_kernel::State;
use parking_lot::Mutex;
use serde_json::{Map, Value};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tokio::sync::SetOnce;
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker};

bindings!("import dsh:kernel/types@1.1.0; import dsh:host/app@1.1.0;");

/// The launcher's side of `dsh:host/app`.
pub struct App {
    pub(crate) arguments: Vec<String>,
    /// The working folder, if a flag chose it.
    pub start_dir: OnceLock<PathBuf>,
    /// The fields that the app has passed to `launch.report`.
    pub report: Mutex<Map<String, Value>>,
    ready: SetOnce<()>,
    ready_is_awaited: AtomicBool,
    stop: SetOnce<StopSignal>,
    stop_is_awaited: AtomicBool,
    exit: SetOnce<u8>,
}

impl App {
    pub(crate) fn new(arguments: Vec<String>) -> Self {
        Self {
            arguments,
            start_dir: OnceLock::new(),
            report: Mutex::default(),
            ready: SetOnce::new(),
            ready_is_awaited: false.into(),
            stop: SetOnce::new(),
            stop_is_awaited: false.into(),
            exit: SetOnce::new(),
        }
    }

    /// Announces that start-up has finished. Returns true if a plugin is waiting for that.
    pub fn set_ready(&self) -> bool {
        _ = self.ready.set(());
        self.ready_is_awaited.load(Relaxed)
    }

    /// Asks the app to stop. Returns true if a plugin is waiting for the request, and so will wind down and ask to
    /// exit.
    pub fn request_stop(&self, signal: StopSignal) -> bool {
        _ = self.stop.set(signal);
        self.stop_is_awaited.load(Relaxed)
    }

    /// Waits until a plugin asks to exit.
    pub async fn exit_code(&self) -> u8 {
        *self.exit.wait().await
    }
}

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    app::add_to_linker::<_, HasView>(linker, view)
}

impl Host for View<'_> {
    fn arguments(&mut self) -> Result<Vec<String>> {
        Ok(self.machine().app.arguments.clone())
    }

    fn cwd(&mut self) -> Result<String> {
        Ok(self.machine().environment.cwd().to_string_lossy().into())
    }

    fn exit(&mut self, code: u8) -> Result<()> {
        _ = self.machine().app.exit.set(code);
        Ok(())
    }
}

impl<T> HostWithStore<T> for HasView {
    async fn ready(accessor: &Accessor<T, Self>) -> Result<()> {
        let machine = accessor.with(|mut access| access.get().machine().clone());
        machine.app.ready_is_awaited.store(true, Relaxed);
        machine.app.ready.wait().await;
        Ok(())
    }

    async fn stop_requested(accessor: &Accessor<T, Self>) -> Result<StopSignal> {
        let machine = accessor.with(|mut access| access.get().machine().clone());
        machine.app.stop_is_awaited.store(true, Relaxed);
        Ok(*machine.app.stop.wait().await)
    }
}
