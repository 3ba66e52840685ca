//! Waits for a file or a folder to change. It polls, since the system limits watches and has none for network mounts.

use super::checker::{LastLink, PathChecker};
use super::errors::WithPath;
use super::grants::Access;
use super::open::open_folder;
use super::{FileKind, begin_call, read, run_blocking};
use crate::view::{HostResult, wait_untimed};
use crate::{HasView, View, view};
use bindings::dsh::host::watch::{self, Host, HostWithStore};
use dsh_kernel::{Context, Error, State};
use std::sync::Arc;
use std::time::{Duration, Instant};
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker, Resource};

bindings!("import dsh:host/watch@1.1.0;");

const INTERVAL: Duration = Duration::from_millis(250);
/// Looking takes at most one part in this many of the time.
const SHARE: u32 = 50;

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    watch::add_to_linker::<_, HasView>(linker, view)
}

/// The path is checked at each look, since a link may have taken its place.
fn version(checker: &PathChecker, path: &str) -> Result<String, Error> {
    let path = checker.check(path, Access::Read, LastLink::Follow)?;
    let Some(info) = read::stat(&path)? else { return Ok("missing".into()) };
    let mut hasher = blake3::Hasher::new();
    hasher.update(info.version.as_bytes());
    if info.kind == FileKind::Directory {
        let folder = open_folder(&path.real).at(path.as_ref())?;
        for entry in read::entries(&folder).at(path.as_ref())? {
            // An entry that has just gone shows in the folder's own version.
            hasher.update(
                folder.symlink_metadata(entry.name).map(|it| read::version(&it)).unwrap_or_default().as_bytes(),
            );
        }
    }
    Ok(hasher.finalize().to_hex()[..32].into())
}

impl Host for View<'_> {}

impl<T> HostWithStore<T> for HasView {
    async fn changed(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        path: String,
        seen: Option<String>,
    ) -> HostResult<String> {
        let watched = Arc::new((begin_call(accessor, &cx, Access::Read)?.1, path));
        let wait = async {
            loop {
                let (watched, began) = (watched.clone(), Instant::now());
                let version = run_blocking(move || version(&watched.0, &watched.1)).await?;
                if seen.as_ref() != Some(&version) {
                    return Ok(version);
                }
                tokio::time::sleep(INTERVAL.max(began.elapsed() * SHARE)).await;
            }
        };
        wait_untimed(accessor, &cx, wait).await
    }
}
