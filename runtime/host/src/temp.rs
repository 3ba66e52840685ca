//! The private folders that confinements name, each with the processes that were started under it.

use crate::{HasView, Machine, View, view};
use bindings::dsh::host::temp::{self, Host, HostFolder};
use dsh_kernel::{Effect, Error, State};
use std::path::PathBuf;
use std::sync::Arc;
use wasmtime::Result;
use wasmtime::component::{Linker, Resource};

bindings!("import dsh:host/temp@1.1.0;", "dsh:host/temp.folder" => crate::temp::Folder);

pub struct Folder {
    path: PathBuf,
    effect: Effect,
}

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    temp::add_to_linker::<_, HasView>(linker, view)
}

impl Host for View<'_> {}

impl HostFolder for View<'_> {
    fn create(&mut self) -> Result<Result<Resource<Folder>, Error>> {
        let path = match self.machine().sandbox.new_temp() {
            Ok(path) => path,
            Err(error) => {
                let cause = format!("can't make a temp folder: {error}; point TMPDIR at a writable folder");
                return Ok(Err(Error::new("IO_ERROR", cause)));
            }
        };
        let effect = self.instance.effect("temp folder".into(), release(self.machine().clone(), path.clone()));
        Ok(Ok(self.table.push(Folder { path, effect })?))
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
