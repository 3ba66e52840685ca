//! The user's files.
//!
//! Every call passes its path through a [`Gate`], and opens the real path that comes out as a [`place::Place`].
//! `storage` is built from the same parts.

pub(crate) mod errors;
pub(crate) mod gate;
pub(crate) mod grants;
mod pattern;
pub(crate) mod place;
pub(crate) mod policy;
pub(crate) mod read;
mod search;
mod tree;
mod walk;
mod write;

use crate::view::{Answer, held};
use crate::{HasView, View, view};
use bindings::dsh::host::files::{self, Host, HostWithStore};
use dsh_kernel::{Context, Error, State};
use errors::At;
use file_types::{FileInfo, FileKind, FilePart, Precondition};
use file_types::{MatchedFile, MatchedLine, SearchQuery, SearchResult, WalkQuery, WalkResult};
use gate::{Gate, LastLink};
use grants::Access;
use pattern::Pattern;
use policy::Policy;
use tree::Tree;
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker, Resource};

bindings!("import dsh:host/files@1.1.0;");

pub use bindings::dsh::host::file_types::{self, DirEntry};

const MAX_READ_BYTES: u64 = 64 << 20;

/// Moving this much to or from the page cache takes less time than a trip to another thread and back.
const MAX_INLINE_BYTES: u64 = 256 << 10;

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    files::add_to_linker::<_, HasView>(linker, view)
}

pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::new("FS_IO_ERROR", error.to_string()))?
}

/// Runs `work` here if it moves few `bytes`, and on another thread otherwise.
pub(crate) async fn transfer<T: Send + 'static>(
    bytes: u64,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    if bytes <= MAX_INLINE_BYTES { work() } else { off_thread(work).await }
}

fn enter<T>(accessor: &Accessor<T, HasView>, cx: &Resource<Context>) -> Result<(Context, Gate)> {
    accessor.with(|mut access| {
        let view = access.get();
        let cx = view.table.get(cx)?.clone();
        let policy = Policy::new(view.granted.fs.clone(), &view.machine().sandbox, cx.authority());
        Ok((cx, Gate::new(view.instance.clone(), "fs", policy)))
    })
}

/// Runs a walk or a search, which ends with its context and with its caller.
async fn explore<T: Send + 'static>(
    (cx, gate): (Context, Gate),
    root: &str,
    glob: Option<String>,
    work: impl FnOnce(Tree) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let root = gate.check(root, Access::Read, LastLink::Follow)?;
    let stop = cx.cancellation().child_token();
    let _stop_when_dropped = stop.clone().drop_guard();
    // A large tree is not the plugin's fault.
    let _waiting = cx.waiting();
    let work = move || {
        let pattern = glob.as_deref().map(Pattern::new).transpose()?;
        work(Tree { root, gate, pattern, skip_ignored: false, stop })
    };
    let found = cx.until_cancelled(off_thread(work)).await;
    if cx.cancellation().is_cancelled() { Err(Error::aborted()) } else { found }
}

impl file_types::Host for View<'_> {}

impl Host for View<'_> {}

impl<T> HostWithStore<T> for HasView {
    async fn resolve(accessor: &Accessor<T, Self>, cx: Resource<Context>, path: String) -> Answer<String> {
        Ok(enter(accessor, &cx)?.1.name(&path))
    }

    async fn stat(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        path: String,
        follow_links: bool,
    ) -> Answer<Option<FileInfo>> {
        let last_link = if follow_links { LastLink::Follow } else { LastLink::Keep };
        Ok(enter(accessor, &cx)?.1.check(&path, Access::Read, last_link).and_then(|path| read::stat(&path)))
    }

    async fn read(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        path: String,
        offset: u64,
        length: u64,
    ) -> Answer<FilePart> {
        let (_, gate) = enter(accessor, &cx)?;
        let read = async {
            let path = gate.check(&path, Access::Read, LastLink::Follow)?;
            let (file, info) = read::open(&path)?;
            let range = read::Range::new(path.as_ref(), info.size, offset, length, MAX_READ_BYTES)?;
            let _held = gate.instance.charge(range.expected as usize)?;
            Ok((info, transfer(range.expected, move || range.read(&file).at(path.as_ref())).await?))
        };
        match read.await.and_then(|(info, bytes)| Ok((info, dsh_kernel::Blob::new(bytes, &gate.instance)?))) {
            Ok((info, blob)) => Ok(Ok(FilePart { info, bytes: accessor.with(|mut to| to.get().table.push(blob))? })),
            Err(error) => Ok(Err(error)),
        }
    }

    async fn write(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        path: String,
        bytes: Resource<dsh_kernel::Blob>,
        expect: Precondition,
    ) -> Answer<FileInfo> {
        let (cx, gate) = enter(accessor, &cx)?;
        let bytes = held(accessor, &bytes, Clone::clone)?;
        if cx.cancellation().is_cancelled() {
            return Ok(Err(Error::aborted()));
        }
        // Once begun it is seen through, so that the answer is true of the file.
        let write = move || write::write(&gate.check(&path, Access::Write, LastLink::Follow)?, &bytes, &expect);
        Ok(off_thread(write).await)
    }

    async fn list_dir(accessor: &Accessor<T, Self>, cx: Resource<Context>, path: String) -> Answer<Vec<DirEntry>> {
        let (cx, gate) = enter(accessor, &cx)?;
        let list = move || {
            let folder = gate.check(&path, Access::Read, LastLink::Follow)?;
            let mut entries = read::list(&folder.real).at(folder.as_ref())?;
            entries.retain(|entry| gate.shows(&folder.real.join(&entry.name)));
            Ok(entries)
        };
        Ok(cx.until_cancelled(off_thread(list)).await)
    }

    async fn walk(accessor: &Accessor<T, Self>, cx: Resource<Context>, query: WalkQuery) -> Answer<WalkResult> {
        let WalkQuery { root, glob, skips_ignored, limit, .. } = query;
        let walk = move |tree| walk::walk(Tree { skip_ignored: skips_ignored, ..tree }, limit);
        Ok(explore(enter(accessor, &cx)?, &root, Some(glob), walk).await)
    }

    async fn search(accessor: &Accessor<T, Self>, cx: Resource<Context>, query: SearchQuery) -> Answer<SearchResult> {
        let (root, glob) = (query.root.clone(), query.include.clone());
        let search = move |tree| search::search(Tree { skip_ignored: true, ..tree }, &query);
        Ok(explore(enter(accessor, &cx)?, &root, glob, search).await)
    }
}
