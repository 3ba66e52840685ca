//! The private folders that confinements name, each with the processes that were started under it.

use crate::{HasView, Machine, View, view};
use bindings::dsh::host::temp::{self, Host, HostFolder, HostWithStore};
use dsh_kernel::{Effect, Error, State};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker, Resource};

bindings!("import dsh:host/temp@1.1.0;", "dsh:host/temp.folder" => crate::temp::Folder);

pub struct Folder {
    path: PathBuf,
    effect: Effect,
}

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    temp::add_to_linker::<_, HasView>(linker, view)
}

impl Host for View<'_> {}

impl<T> HostWithStore<T> for HasView {
    async fn remove(accessor: &Accessor<T, Self>, name: String) -> Result<()> {
        let folder = accessor.with(|mut access| lasting_path(access.get().machine(), &name));
        Ok(tokio::task::spawn_blocking(move || dsh_sandbox::remove_temp(&folder)).await?)
    }
}

/// The name is a short digest, because the path of a Unix socket in the folder must fit in about 100 bytes.
fn lasting_path(machine: &Machine, name: &str) -> PathBuf {
    machine.environment.home().join("tmp").join(&blake3::hash(name.as_bytes()).to_hex()[..16])
}

impl View<'_> {
    /// `variable` names the place where the folder was to be made.
    fn own_temp(&mut self, made: io::Result<PathBuf>, variable: &str) -> Result<Result<Resource<Folder>, Error>> {
        let path = match made {
            Ok(path) => path,
            Err(error) => {
                let cause = format!("can't make a temp folder: {error}; point {variable} at a writable folder");
                return Ok(Err(Error::new("IO_ERROR", cause)));
            }
        };
        let effect = self.instance.effect("temp folder".into(), release(self.machine().clone(), path.clone()));
        Ok(Ok(self.table.push(Folder { path, effect })?))
    }
}

impl HostFolder for View<'_> {
    fn create(&mut self) -> Result<Result<Resource<Folder>, Error>> {
        self.own_temp(self.machine().sandbox.new_temp(), "TMPDIR")
    }

    fn open(&mut self, name: String) -> Result<Result<Resource<Folder>, Error>> {
        self.own_temp(self.machine().sandbox.open_temp(&lasting_path(self.machine(), &name)), "DSH_HOME")
    }

    fn path(&mut self, folder: Resource<Folder>) -> Result<String> {
        Ok(self.table.get(&folder)?.path.to_string_lossy().into())
    }

    fn drop(&mut self, folder: Resource<Folder>) -> Result<()> {
        let Folder { path, effect } = self.table.delete(folder)?;
        let released = release(self.machine().clone(), path);
        // The effect stays registered until the folder is gone, so that an unload meanwhile waits for it.
        tokio::spawn(async move {
            released.await;
            drop(effect);
        });
        Ok(())
    }
}

async fn release(machine: Arc<Machine>, path: PathBuf) {
    machine.sandbox.release_temp(&path).await;
}
