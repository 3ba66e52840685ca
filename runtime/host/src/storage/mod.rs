//! A plugin's own files: its private folder, and those that its `storage` grant names.

mod file;
pub(crate) mod key_value;
mod location;
mod quota;
pub(crate) mod survey;

use crate::files::checker::{CheckedPath, LastLink, PathChecker};
use crate::files::grants::{Access, FsGrant, FsGrants};
use crate::files::policy::Policy;
use crate::files::{DirEntry, run_blocking, run_io};
use crate::prune::Retention;
use crate::question::FileRange;
use crate::view::{HostResult, clamp_to_message_limit, pure_view, with_resource};
use crate::{Granted, HasView, Machine, Question, View};
use bindings::dsh::host::storage::{self, Host, HostFile, HostFileWithStore, HostWithStore, OpenMode};
use dsh_kernel::{Error, Instance, State};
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
    storage::add_to_linker::<_, HasView>(linker, pure_view)
}

/// The folders of one row.
pub(crate) struct Storage {
    pub granted: Arc<FsGrants>,
    private: OnceLock<PrivateFolder>,
    pruning: Arc<tokio::sync::Mutex<()>>,
}

struct PrivateFolder {
    folder: PathBuf,
    /// A grant for the private folder alone, so that a relative path can't climb into a granted folder either.
    grants: Arc<FsGrants>,
    quota: Arc<Quota>,
}

impl Storage {
    pub fn new(folders: Vec<PathBuf>, sandbox: &Sandbox) -> Result<Self, String> {
        let grants = folders.into_iter().map(|path| FsGrant { path, access: Access::Write }).collect();
        Ok(Self {
            granted: FsGrants::resolve("storage", grants, sandbox)?,
            private: OnceLock::new(),
            pruning: Arc::default(),
        })
    }
}

impl PrivateFolder {
    /// The folder is `<home>/data/<row>`, and the first write creates it.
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

/// Encodes a row's id so that distinct rows get distinct folders, even where the file system ignores case.
fn folder_name(row: &str) -> String {
    let spell = |byte: u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'-' => char::from(byte).to_string(),
        _ => format!("_{byte:02x}"),
    };
    row.bytes().map(spell).collect()
}

/// Returns the checker that `path` has to pass, and the path made absolute.
fn checker_for(instance: &Arc<Instance>, granted: &Granted, path: &str) -> (PathChecker, String) {
    let Granted { storage, machine, .. } = granted;
    let private = storage.private.get_or_init(|| PrivateFolder::new(instance, machine));
    let grants = if Path::new(path).is_absolute() { &storage.granted } else { &private.grants };
    let policy = Policy::own(grants.clone(), &machine.sandbox);
    (PathChecker::new(instance.clone(), "storage", policy), private.folder.join(path).to_string_lossy().into_owned())
}

/// Every use of a path starts here, unless it is answered as a [`Question`].
fn checker<T>(accessor: &Accessor<T, HasView>, path: &str) -> (PathChecker, String) {
    accessor.with(|mut access| {
        let view = access.get();
        view.instance.note_side_effect("it used its storage");
        checker_for(view.instance, view.granted, path)
    })
}

fn read_at((checker, path): (PathChecker, String), range: &FileRange, max_bytes: u64) -> Result<Vec<u8>, Error> {
    let path = checker.check(&path, Access::Read, LastLink::Follow)?;
    let file = OpenFile::open(Location { path, quota: None }, OpenMode::Read)?;
    file.read(&file.range(range.offset, range.length, max_bytes)?)
}

pub(crate) fn read_for_row(
    instance: &Arc<Instance>,
    granted: &Granted,
    range: &FileRange,
    max_bytes: u64,
) -> Result<Vec<u8>, Error> {
    read_at(checker_for(instance, granted, &range.path), range, max_bytes)
}

async fn read_file<T>(accessor: &Accessor<T, HasView>, range: FileRange) -> HostResult<Vec<u8>> {
    if let Some(answer) = Question::ask_if_starting(accessor, || Question::ReadStored(range.clone()))? {
        return Ok(answer);
    }
    let (checker, max_bytes) = (checker(accessor, &range.path), clamp_to_message_limit(accessor, u64::MAX));
    Ok(run_blocking(move || read_at(checker, &range, max_bytes as u64)).await)
}

fn locate<T>(
    accessor: &Accessor<T, HasView>,
    path: &str,
    check: impl FnOnce(&PathChecker, &str) -> Result<CheckedPath, Error>,
) -> Result<Location, Error> {
    let (checker, path) = checker(accessor, path);
    let path = check(&checker, &path)?;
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
    queue: Arc<tokio::sync::Mutex<()>>,
}

impl Handle {
    fn of<T>(accessor: &Accessor<T, HasView>, file: &Resource<Self>) -> Result<Self> {
        with_resource(accessor, file, Clone::clone)
    }

    /// Waits for earlier calls on the file, and returns a closure that runs `work`. Later calls wait until that closure
    /// has run or is dropped.
    async fn serialized<R>(self, work: impl FnOnce(&OpenFile) -> R) -> impl FnOnce() -> R {
        let guard = self.queue.lock_owned().await;
        move || (work(&self.file), drop(guard)).0
    }
}

impl Host for View<'_> {}

impl HostFile for View<'_> {
    fn size(&mut self, file: Resource<Handle>) -> HostResult<u64> {
        Ok(self.table.get(&file)?.file.size())
    }

    fn drop(&mut self, file: Resource<Handle>) -> Result<()> {
        Ok(self.table.delete(file).map(drop)?)
    }
}

impl<T> HostFileWithStore<T> for HasView {
    async fn open(accessor: &Accessor<T, Self>, path: String, mode: OpenMode) -> HostResult<Resource<Handle>> {
        let access = if mode == OpenMode::Read { Access::Read } else { Access::Write };
        let location = locate(accessor, &path, |checker, path| checker.check(path, access, LastLink::Follow));
        match location.and_then(|location| OpenFile::open(location, mode)) {
            Ok(file) => {
                let handle = Handle { file: Arc::new(file), queue: Arc::default() };
                Ok(Ok(accessor.with(|mut access| access.get().table.push(handle))?))
            }
            Err(error) => Ok(Err(error)),
        }
    }

    async fn read(
        accessor: &Accessor<T, Self>,
        file: Resource<Handle>,
        offset: u64,
        length: u64,
    ) -> HostResult<Vec<u8>> {
        let Handle { file, queue } = Handle::of(accessor, &file)?;
        let max_bytes = clamp_to_message_limit(accessor, u64::MAX) as u64;
        let _guard = queue.lock().await;
        Ok(match file.range(offset, length, max_bytes) {
            Ok(range) => run_io(range.expected, move || file.read(&range)).await,
            Err(error) => Err(error),
        })
    }

    async fn append(accessor: &Accessor<T, Self>, file: Resource<Handle>, bytes: Vec<u8>) -> HostResult<()> {
        let length = bytes.len() as u64;
        Ok(run_io(length, Handle::of(accessor, &file)?.serialized(move |file| file.append(&bytes)).await).await)
    }

    async fn truncate(accessor: &Accessor<T, Self>, file: Resource<Handle>, size: u64) -> HostResult<()> {
        Ok(run_blocking(Handle::of(accessor, &file)?.serialized(move |file| file.truncate(size)).await).await)
    }

    async fn sync(accessor: &Accessor<T, Self>, file: Resource<Handle>) -> HostResult<()> {
        let Handle { file, queue } = Handle::of(accessor, &file)?;
        // Earlier appends must have landed, but later ones need not wait for the disk.
        drop(queue.lock().await);
        Ok(run_blocking(move || file.sync()).await)
    }
}

impl<T> HostWithStore<T> for HasView {
    async fn read_file(accessor: &Accessor<T, Self>, path: String, offset: u64, length: u64) -> HostResult<Vec<u8>> {
        read_file(accessor, FileRange { path, offset, length }).await
    }

    async fn rename(accessor: &Accessor<T, Self>, source: String, target: String, replace: bool) -> HostResult<()> {
        let [source, target] = [source, target].map(|path| locate(accessor, &path, PathChecker::check_move));
        Ok(run_blocking(move || source?.rename_to(&target?, replace)).await)
    }

    async fn remove(accessor: &Accessor<T, Self>, path: String) -> HostResult<()> {
        let location = locate(accessor, &path, PathChecker::check_move);
        Ok(run_blocking(move || location?.remove()).await)
    }

    async fn prune(
        accessor: &Accessor<T, Self>,
        path: String,
        depth: u8,
        names: String,
        max_age_ms: u64,
        max_bytes: u64,
    ) -> HostResult<()> {
        let names = match globset::Glob::new(&names) {
            Ok(glob) => Some(glob.compile_matcher()),
            Err(error) => return Ok(Err(Error::invalid(error.to_string()))),
        };
        let retention = Retention { depth, names, max_age: std::time::Duration::from_millis(max_age_ms), max_bytes };
        let location = locate(accessor, &path, PathChecker::check_move);
        // One at a time bounds the threads that a plugin can start.
        let turn = accessor.with(|mut access| access.get().granted.storage.pruning.clone()).try_lock_owned();
        Ok(location.and_then(|location| turn.map_or(Ok(()), |turn| location.prune(retention, turn))))
    }

    async fn list_dir(accessor: &Accessor<T, Self>, path: String) -> HostResult<Vec<DirEntry>> {
        let location = locate(accessor, &path, |checker, path| checker.check(path, Access::Read, LastLink::Follow));
        Ok(run_blocking(move || location?.list()).await)
    }
}
