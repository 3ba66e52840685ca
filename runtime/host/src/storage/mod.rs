//! A plugin's own files: its private folder, and those that its `storage` grant names.

mod file;
mod location;
mod quota;
pub(crate) mod survey;

use crate::files::gate::{Checked, Gate, LastLink};
use crate::files::grants::{Access, FsGrant, FsGrants};
use crate::files::policy::Policy;
use crate::files::{DirEntry, off_thread, transfer};
use crate::view::{Answer, held, within_messages};
use crate::{HasView, Machine, View, view};
use bindings::dsh::host::storage::{self, Host, HostFile, HostFileWithStore, HostWithStore, OpenMode};
use dsh_kernel::{Authority, Error, Instance, State};
use dsh_sandbox::Sandbox;
use file::OpenFile;
use location::Location;
use quota::Quota;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker, Resource};

bindings!("import dsh:host/storage@1.1.0;", "dsh:host/storage.file" => super::Handle,
    "dsh:host/file-types" => crate::files::file_types);

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    storage::add_to_linker::<_, HasView>(linker, view)
}

/// The folders of one row.
pub(crate) struct Storage {
    granted: Arc<FsGrants>,
    private: OnceLock<Private>,
}

struct Private {
    folder: PathBuf,
    /// For that folder alone, so that a relative path can't climb into a granted one either.
    grants: Arc<FsGrants>,
    quota: Arc<Quota>,
}

impl Storage {
    pub fn new(folders: Vec<PathBuf>, sandbox: &Sandbox) -> Result<Self, String> {
        let grants = folders.into_iter().map(|path| FsGrant { path, access: Access::Write }).collect();
        Ok(Self { granted: FsGrants::resolve("storage", grants, sandbox)?, private: OnceLock::new() })
    }
}

impl Private {
    /// `<home>/data/<row>`, which is made by the first write.
    fn new(instance: &Instance, machine: &Machine) -> Self {
        let data = machine.environment.home().join("data");
        let folder =
            machine.sandbox.baseline().unconfined.resolve(&data).unwrap_or(data).join(folder_name(instance.id()));
        Self {
            grants: Arc::new(FsGrants(vec![FsGrant { path: folder.clone(), access: Access::Write }])),
            quota: Arc::new(Quota::new(folder.clone(), u64::from(instance.limits().storage_mb) << 20)),
            folder,
        }
    }
}

/// Distinct for distinct rows, even where the file system ignores case.
fn folder_name(row: &str) -> String {
    let spell = |byte: u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'-' => char::from(byte).to_string(),
        _ => format!("_{byte:02x}"),
    };
    row.bytes().map(spell).collect()
}

/// The gate that `path` has to pass, and the path made absolute.
fn gate<T>(accessor: &Accessor<T, HasView>, path: &str) -> (Gate, String) {
    accessor.with(|mut access| {
        let view = access.get();
        let storage = &view.granted.storage;
        let private = storage.private.get_or_init(|| Private::new(view.instance, view.machine()));
        let grants = if Path::new(path).is_absolute() { &storage.granted } else { &private.grants };
        let policy = Policy::new(grants.clone(), &view.machine().sandbox, Authority::Own);
        (Gate::new(view.instance.clone(), "storage", policy), private.folder.join(path).to_string_lossy().into_owned())
    })
}

fn locate<T>(
    accessor: &Accessor<T, HasView>,
    path: &str,
    check: impl FnOnce(&Gate, &str) -> Result<Checked, Error>,
) -> Result<Location, Error> {
    let (gate, path) = gate(accessor, path);
    let path = check(&gate, &path)?;
    let quota = accessor.with(|mut access| {
        let view = access.get();
        let private = view.granted.storage.private.get().filter(|private| path.real.starts_with(&private.folder));
        private.map(|private| private.quota.clone())
    });
    Ok(Location { path, quota })
}

/// Calls on one file take effect in the order that they were made, wherever each runs.
#[derive(Clone)]
pub struct Handle {
    file: Arc<OpenFile>,
    turn: Arc<tokio::sync::Mutex<()>>,
}

impl Handle {
    fn of<T>(accessor: &Accessor<T, HasView>, file: &Resource<Self>) -> Result<Self> {
        held(accessor, file, Clone::clone)
    }

    /// Gives `work` back once it is its turn, which lasts until it has run or is dropped.
    async fn in_turn<R>(self, work: impl FnOnce(&OpenFile) -> R) -> impl FnOnce() -> R {
        let turn = self.turn.lock_owned().await;
        move || (work(&self.file), drop(turn)).0
    }
}

impl Host for View<'_> {}

impl HostFile for View<'_> {
    fn size(&mut self, file: Resource<Handle>) -> Answer<u64> {
        Ok(self.table.get(&file)?.file.size())
    }

    fn drop(&mut self, file: Resource<Handle>) -> Result<()> {
        Ok(self.table.delete(file).map(drop)?)
    }
}

impl<T> HostFileWithStore<T> for HasView {
    async fn open(accessor: &Accessor<T, Self>, path: String, mode: OpenMode) -> Answer<Resource<Handle>> {
        let access = if mode == OpenMode::Read { Access::Read } else { Access::Write };
        let location = locate(accessor, &path, |gate, path| gate.check(path, access, LastLink::Follow));
        match location.and_then(|location| OpenFile::open(location, mode)) {
            Ok(file) => {
                let handle = Handle { file: Arc::new(file), turn: Arc::default() };
                Ok(Ok(accessor.with(|mut access| access.get().table.push(handle))?))
            }
            Err(error) => Ok(Err(error)),
        }
    }

    async fn read(accessor: &Accessor<T, Self>, file: Resource<Handle>, offset: u64, length: u64) -> Answer<Vec<u8>> {
        let Handle { file, turn } = Handle::of(accessor, &file)?;
        let most = within_messages(accessor, u64::MAX) as u64;
        let _turn = turn.lock().await;
        Ok(match file.range(offset, length, most) {
            Ok(range) => transfer(range.expected, move || file.read(&range)).await,
            Err(error) => Err(error),
        })
    }

    async fn append(accessor: &Accessor<T, Self>, file: Resource<Handle>, bytes: Vec<u8>) -> Answer<()> {
        let length = bytes.len() as u64;
        Ok(transfer(length, Handle::of(accessor, &file)?.in_turn(move |file| file.append(&bytes)).await).await)
    }

    async fn truncate(accessor: &Accessor<T, Self>, file: Resource<Handle>, size: u64) -> Answer<()> {
        Ok(off_thread(Handle::of(accessor, &file)?.in_turn(move |file| file.truncate(size)).await).await)
    }

    async fn sync(accessor: &Accessor<T, Self>, file: Resource<Handle>) -> Answer<()> {
        let Handle { file, turn } = Handle::of(accessor, &file)?;
        // Earlier appends must have landed, but later ones need not wait for the disk.
        drop(turn.lock().await);
        Ok(off_thread(move || file.sync()).await)
    }
}

impl<T> HostWithStore<T> for HasView {
    async fn rename(accessor: &Accessor<T, Self>, source: String, target: String, replace: bool) -> Answer<()> {
        let [source, target] = [source, target].map(|path| locate(accessor, &path, Gate::check_move));
        Ok(off_thread(move || source?.rename_to(&target?, replace)).await)
    }

    async fn remove(accessor: &Accessor<T, Self>, path: String) -> Answer<()> {
        let location = locate(accessor, &path, Gate::check_move);
        Ok(off_thread(move || location?.remove()).await)
    }

    async fn list_dir(accessor: &Accessor<T, Self>, path: String) -> Answer<Vec<DirEntry>> {
        let location = locate(accessor, &path, |gate, path| gate.check(path, Access::Read, LastLink::Follow));
        Ok(off_thread(move || location?.list()).await)
    }
}
