//! The private folders that confinements name, each with the processes that were started under it.

use crate::prune::Retention;
use crate::{HasView, Machine, View, view};
use bindings::dsh::host::temp::{self, Host, HostFolder, HostFolderWithStore, HostWithStore};
use dsh_kernel::{Effect, Error, State};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker, Resource};

bindings!("import dsh:host/temp@1.1.0;", "dsh:host/temp.folder" => crate::temp::Folder);

const RETENTION: Retention = Retention { depth: 1, names: None, max_age: DAY.saturating_mul(30), max_bytes: 10 << 30 };
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Folder {
    path: PathBuf,
    effect: Effect,
    /// A lasting folder is locked while it is in use, so that no run prunes it.
    _lock: Option<File>,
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

/// Measuring the folders can take long, so it is not done in every run.
fn prune_daily(home: &Path) -> io::Result<()> {
    let (mark, parent) = (home.join(".tmp-pruned"), home.join("tmp"));
    if mark.metadata().and_then(|mark| mark.modified()).is_ok_and(|time| time.elapsed().is_ok_and(|age| age < DAY)) {
        return Ok(());
    }
    File::create(mark)?.set_modified(SystemTime::now())?;
    let folder = cap_std::fs::Dir::open_ambient_dir(&parent, cap_std::ambient_authority())?;
    RETENTION.start(folder, move |_, name| dsh_sandbox::remove_temp(&parent.join(name)));
    Ok(())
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
        let _lock = File::open(&path).ok().filter(|folder| folder.try_lock_shared().is_ok());
        _ = _lock.as_ref().map(|folder| folder.set_modified(SystemTime::now()));
        Ok(Ok(self.table.push(Folder { path, effect, _lock })?))
    }
}

impl HostFolder for View<'_> {
    fn create(&mut self) -> Result<Result<Resource<Folder>, Error>> {
        self.own_temp(self.machine().sandbox.new_temp(), "TMPDIR")
    }

    fn open(&mut self, name: String) -> Result<Result<Resource<Folder>, Error>> {
        let folder = self.own_temp(self.machine().sandbox.open_temp(&lasting_path(self.machine(), &name)), "DSH_HOME");
        _ = prune_daily(self.machine().environment.home());
        folder
    }

    fn path(&mut self, folder: Resource<Folder>) -> Result<String> {
        Ok(self.table.get(&folder)?.path.to_string_lossy().into())
    }

    fn drop(&mut self, folder: Resource<Folder>) -> Result<()> {
        let Folder { path, effect, .. } = self.table.delete(folder)?;
        let released = release(self.machine().clone(), path);
        // The effect stays registered until the folder is gone, so that an unload meanwhile waits for it.
        tokio::spawn(async move {
            released.await;
            drop(effect);
        });
        Ok(())
    }
}

impl<T> HostFolderWithStore<T> for HasView {
    async fn end_commands(accessor: &Accessor<T, Self>, folder: Resource<Folder>, only_unconfined: bool) -> Result<()> {
        let (machine, path) = accessor.with(|mut access| {
            let view = access.get();
            view.table.get(&folder).map(|folder| (view.machine().clone(), folder.path.clone()))
        })?;
        machine.sandbox.end_commands(&path, only_unconfined).await;
        Ok(())
    }
}

async fn release(machine: Arc<Machine>, path: PathBuf) {
    machine.sandbox.release_temp(&path).await;
}
