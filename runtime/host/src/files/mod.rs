//! The user's files.
//!
//! Every call passes its path through a [`PathChecker`], and opens the resulting real path as an [`open::EntryRef`].
//! `storage` is built from the same parts.

pub(crate) mod checker;
pub(crate) mod entries;
pub(crate) mod errors;
mod git_index;
pub(crate) mod grants;
mod ignores;
mod long_line;
pub(crate) mod open;
mod pattern;
pub(crate) mod policy;
pub(crate) mod questions;
pub(crate) mod read;
mod search;
mod skipped;
mod staging;
mod tree;
pub(crate) mod trees;
mod walk;
pub(crate) mod watch;
mod write;

use crate::machine::for_sandbox;
use crate::question::{FileRange, Info, Question};
use crate::secrets::Secrets;
use crate::view::{HostResult, pure_view, with_resource};
use crate::{Granted, HasView, View};
use bindings::dsh::host::files::{self, Host, HostWithStore};
use checker::{CheckedPath, LastLink, PathChecker};
use dsh_kernel::{Authority, Blob, Context, Error, Instance, State};
use errors::WithPath;
use file_types::{FileInfo, FileKind, FilePart, Precondition};
use file_types::{MatchedFile, MatchedLine, SearchQuery, SearchResult, WalkQuery, WalkResult};
use grants::Access;
use pattern::Pattern;
use policy::Policy;
use questions::ask;
use serde::de::DeserializeOwned;
use std::fs::File;
use std::sync::Arc;
use tree::Tree;
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker, Resource};

bindings!("import dsh:host/files@1.1.0;");

pub use bindings::dsh::host::file_types::{self, DirEntry};

const MAX_READ_BYTES: u64 = 64 << 20;

/// Moving this many bytes to or from the page cache takes less time than switching to another thread and back.
const MAX_INLINE_BYTES: u64 = 256 << 10;

/// Roughly the host memory that an answer's dependence on a file takes, besides its texts.
const CONDITION_BYTES: usize = 512;

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    files::add_to_linker::<_, HasView>(linker, pure_view)
}

pub(crate) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::new("FS_IO_ERROR", error.to_string()))?
}

/// Runs `work` on this thread if it moves few `bytes`, and on a blocking thread otherwise.
pub(crate) async fn run_io<T: Send + 'static>(
    bytes: u64,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    if bytes <= MAX_INLINE_BYTES { work() } else { run_blocking(work).await }
}

/// Every call starts here, unless it is answered as a [`Question`].
fn begin_call<T>(
    accessor: &Accessor<T, HasView>,
    cx: &Resource<Context>,
    widest: Access,
) -> Result<(Context, PathChecker)> {
    accessor.with(|mut access| {
        let view = access.get();
        view.instance.note_side_effect("it used files");
        let cx = view.table.get(cx)?.clone();
        let checker = checker_for(view.instance, view.granted, cx.authority(), widest);
        Ok((cx, checker))
    })
}

fn checker_for(instance: &Arc<Instance>, granted: &Granted, authority: Authority, widest: Access) -> PathChecker {
    let policy = Policy::new(granted.fs.clone(), &granted.machine.sandbox, authority, widest).for_instance(instance);
    let policy = policy.with_storage(granted.storage.granted.clone());
    PathChecker::new(instance.clone(), "fs", policy).with_home(granted.machine.environment.user_home())
}

fn stat(checker: &PathChecker, path: &str, follow_links: bool) -> Result<Option<FileInfo>, Error> {
    let last_link = if follow_links { LastLink::Follow } else { LastLink::Keep };
    read::stat(&checker.check(path, Access::Read, last_link)?)
}

fn open_to_read(checker: &PathChecker, path: &str) -> Result<(CheckedPath, File, FileInfo), Error> {
    let path = checker.check(path, Access::Read, LastLink::Follow)?;
    let (file, info) = read::open(&path)?;
    Ok((path, file, info))
}

fn secrets_of<T>(accessor: &Accessor<T, HasView>, cx: &Context) -> Result<Option<Secrets>, Error> {
    accessor.with(|mut access| Secrets::of(access.get().machine(), cx.confinement()))
}

/// Runs a walk or a search, which stops when its context is cancelled or its caller is dropped.
async fn run_traversal<T: Send + 'static>(
    (cx, checker): (Context, PathChecker),
    root: &str,
    glob: Option<String>,
    work: impl FnOnce(Tree) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let root = checker.check(root, Access::Read, LastLink::Follow)?;
    let stop = cx.cancellation().child_token();
    let _stop_when_dropped = stop.clone().drop_guard();
    // The call's clock is paused, because a large tree is not the plugin's fault.
    let _waiting = cx.waiting();
    let work = move || {
        let pattern = glob.as_deref().map(Pattern::new).transpose()?;
        work(Tree {
            root,
            checker,
            pattern,
            skip_ignored: false,
            finds_folders: false,
            stop,
            skipped: Default::default(),
        })
    };
    let found = cx.until_cancelled(run_blocking(work)).await;
    if cx.cancellation().is_cancelled() { Err(Error::aborted()) } else { found }
}

/// Reads the options in a query's `extra`.
fn options<T: DeserializeOwned + Default>(extra: &Option<String>) -> Result<T, Error> {
    let parsed = extra.as_deref().map(serde_json::from_str).transpose();
    parsed.map(Option::unwrap_or_default).map_err(|error| Error::invalid(format!("the query's `extra`: {error}")))
}

impl file_types::Host for View<'_> {}

impl Host for View<'_> {
    fn depend_on(&mut self, cx: Resource<Context>, path: String, version: Option<String>) -> Result<()> {
        self.table.get(&cx)?.depend_on(|| {
            let bytes = CONDITION_BYTES + path.len() + version.as_ref().map_or(0, String::len);
            let charge = self.instance.charge(bytes).ok()?;
            let checker = checker_for(self.instance, self.granted, Authority::Own, Access::Read);
            Some(move || {
                let _charge = &charge;
                stat(&checker, &path, true).ok().flatten().map(|info| info.version) == version
            })
        });
        Ok(())
    }
}

impl<T> HostWithStore<T> for HasView {
    async fn resolve(accessor: &Accessor<T, Self>, cx: Resource<Context>, path: String) -> HostResult<String> {
        Ok(begin_call(accessor, &cx, Access::Read)?.1.resolve(&path))
    }

    async fn stat(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        path: String,
        follow_links: bool,
    ) -> HostResult<Option<FileInfo>> {
        Ok(match ask::<_, Option<Info>>(accessor, &cx, || Question::Stat { path: path.clone(), follow_links })? {
            Some(answer) => answer.map(|found| found.map(|Info(info)| info)),
            None => stat(&begin_call(accessor, &cx, Access::Read)?.1, &path, follow_links),
        })
    }

    async fn read(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        path: String,
        offset: u64,
        length: u64,
    ) -> HostResult<FilePart> {
        let read = async |checker: PathChecker| {
            let (path, file, info) = open_to_read(&checker, &path)?;
            let range = read::Range::new(path.as_ref(), info.size, offset, length, MAX_READ_BYTES)?;
            let _charge = checker.instance.charge(range.expected as usize)?;
            Ok((info, run_io(range.expected, move || range.read(&file).at(path.as_ref())).await?))
        };
        let read = match ask(accessor, &cx, || Question::Read(FileRange { path: path.clone(), offset, length }))? {
            Some(answer) => answer.map(|(Info(info), bytes)| (info, bytes)),
            None => read(begin_call(accessor, &cx, Access::Read)?.1).await,
        };
        accessor.with(|mut access| {
            let view = access.get();
            match read.and_then(|(info, bytes)| Ok((info, Blob::new(bytes, view.instance)?))) {
                Ok((info, blob)) => Ok(Ok(FilePart { info, bytes: view.table.push(blob)? })),
                Err(error) => Ok(Err(error)),
            }
        })
    }

    async fn write(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        path: String,
        bytes: Resource<Blob>,
        expect: Precondition,
    ) -> HostResult<FileInfo> {
        let (cx, checker) = begin_call(accessor, &cx, Access::Write)?;
        let bytes = match with_resource(accessor, &bytes, Blob::bytes)? {
            Ok(bytes) => bytes,
            Err(error) => return Ok(Err(error)),
        };
        if cx.cancellation().is_cancelled() {
            return Ok(Err(Error::aborted()));
        }
        let check = async {
            let Some(secrets) = secrets_of(accessor, &cx)? else { return Ok(()) };
            let old = || -> Option<_> {
                let (_, file, info) = open_to_read(&checker, &path).ok()?;
                read::Range::new(path.as_ref(), info.size, 0, MAX_READ_BYTES, MAX_READ_BYTES).ok()?.read(&file).ok()
            };
            secrets.check_write(&path, &bytes, || old().unwrap_or_default()).await
        };
        if let Err(refusal) = check.await {
            return Ok(Err(refusal));
        }
        // A write that has begun is never cancelled, so that the result always matches the state of the file.
        let write = move || write::write(&checker.check(&path, Access::Write, LastLink::Follow)?, &bytes, &expect);
        let Authority::Confined(confinement) = cx.authority() else { return Ok(run_blocking(write).await) };
        let (machine, confinement) =
            (accessor.with(|mut access| access.get().machine().clone()), for_sandbox(confinement));
        // The first check of a large tree takes a while, which is not the plugin's fault.
        let _waiting = cx.waiting();
        Ok(run_blocking(move || machine.sandbox.guarding_repositories(&confinement, write)).await)
    }

    async fn list_dir(accessor: &Accessor<T, Self>, cx: Resource<Context>, path: String) -> HostResult<Vec<DirEntry>> {
        let (cx, checker) = begin_call(accessor, &cx, Access::Read)?;
        let list = move || {
            let folder = checker.check(&path, Access::Read, LastLink::Follow)?;
            let mut entries = read::list(&folder.real).at(folder.as_ref())?;
            entries.retain(|entry| checker.is_visible(&folder.real.join(&entry.name)));
            Ok(entries)
        };
        Ok(cx.until_cancelled(run_blocking(list)).await)
    }

    async fn walk(accessor: &Accessor<T, Self>, cx: Resource<Context>, query: WalkQuery) -> HostResult<WalkResult> {
        let (root, glob) = (query.root.clone(), query.glob.clone());
        let walk = move |tree| walk::walk(tree, &query);
        Ok(run_traversal(begin_call(accessor, &cx, Access::Read)?, &root, Some(glob), walk).await)
    }

    async fn search(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        query: SearchQuery,
    ) -> HostResult<SearchResult> {
        let (root, glob) = (query.root.clone(), query.include.clone());
        let call = begin_call(accessor, &cx, Access::Read)?;
        let search = async {
            let secrets = match secrets_of(accessor, &call.0)? {
                Some(secrets) => Some((secrets.current().await?, secrets)),
                None => None,
            };
            run_traversal(call, &root, glob, move |tree| search::search(tree, &query, secrets)).await
        };
        Ok(search.await)
    }
}
