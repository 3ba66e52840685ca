//! Whole trees of the user's files, with their modes and links.

mod content;
mod scan;

use super::checker::{CheckedPath, LastLink};
use super::grants::Access;
use super::{begin_call, run_blocking};
use crate::view::HostResult;
use crate::{HasView, View, view};
use bindings::dsh::host::trees::{self, Content, Entry, Found, Host, HostWithStore, ScanQuery, Unlisted};
use cap_std::fs::{Metadata, MetadataExt};
use dsh_kernel::{Context, Error, State};
use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker, Resource};

bindings!("import dsh:host/trees@1.1.0;", "dsh:host/file-types" => crate::files::file_types);

const PERMISSION_BITS: u32 = 0o7777;
/// A read stops once it has this much.
const ENOUGH_BYTES: usize = 4 << 20;

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    trees::add_to_linker::<_, HasView>(linker, view)
}

/// It leaves out the device, whose number may change at a reboot.
fn stamp(metadata: &Metadata) -> u64 {
    let mut hasher = DefaultHasher::new();
    let times = [metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec()];
    (metadata.ino(), metadata.len(), metadata.mode(), times).hash(&mut hasher);
    hasher.finish()
}

/// Joins the paths. The result has yet to be checked, and must be opened without following links.
fn beneath(root: &CheckedPath, path: &[u8]) -> Result<CheckedPath, Error> {
    let shown = String::from_utf8_lossy(path);
    if path.contains(&0) || path.split(|byte| *byte == b'/').any(|name| matches!(name, b"" | b"." | b"..")) {
        return Err(Error::invalid(format!("{shown:?} is not a plain relative path")));
    }
    let display_path = format!("{}/{shown}", root.display_path);
    Ok(CheckedPath { real: root.real.join(OsStr::from_bytes(path)), display_path })
}

impl Host for View<'_> {}

impl<T> HostWithStore<T> for HasView {
    async fn scan(accessor: &Accessor<T, Self>, cx: Resource<Context>, query: ScanQuery) -> HostResult<Vec<Entry>> {
        let (cx, checker) = begin_call(accessor, &cx, Access::Read)?;
        let stop = cx.cancellation().child_token();
        let _stop_when_dropped = stop.clone().drop_guard();
        // The call's clock is paused, because a large tree is not the plugin's fault.
        let _waiting = cx.waiting();
        Ok(cx.until_cancelled(run_blocking(move || scan::scan(&checker, &query, &stop))).await)
    }

    async fn read(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        root: String,
        paths: Vec<Vec<u8>>,
        max_file_bytes: u64,
    ) -> HostResult<Vec<Result<Option<Found>, Error>>> {
        let (cx, checker) = begin_call(accessor, &cx, Access::Read)?;
        let max_file_bytes = max_file_bytes.min(checker.instance.limits().message_bytes() as u64);
        let read = move || {
            let root = checker.check(&root, Access::Read, LastLink::Follow)?;
            let (mut reader, mut results, mut total) = (content::Reader::default(), Vec::new(), 0);
            for path in paths {
                // The root is in the audit log already, so only a refusal adds a line.
                let path = beneath(&root, &path).and_then(|path| match checker.is_visible(&path.real) {
                    true => Ok(path),
                    false => checker.check_real(path, Access::Read),
                });
                let result = path.and_then(|path| reader.read(&path, max_file_bytes));
                total += result.iter().flatten().map(|found| found.content.bytes.len()).sum::<usize>();
                results.push(result);
                if total >= ENOUGH_BYTES {
                    break;
                }
            }
            Ok(results)
        };
        Ok(cx.until_cancelled(run_blocking(read)).await)
    }

    async fn put(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        root: String,
        path: Vec<u8>,
        content: Option<Content>,
        expect: Option<u64>,
    ) -> HostResult<()> {
        let (cx, checker) = begin_call(accessor, &cx, Access::Write)?;
        if cx.cancellation().is_cancelled() {
            return Ok(Err(Error::aborted()));
        }
        let put = move || {
            let root = checker.check(&root, Access::Read, LastLink::Follow)?;
            content::put(&checker.check_real_move(beneath(&root, &path)?)?, content.as_ref(), expect)
        };
        Ok(run_blocking(put).await)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_beneath_its_root() {
        let root = CheckedPath { real: "/ws".into(), display_path: "/ws".into() };
        assert_eq!(beneath(&root, b"a/..b/\xff").unwrap().real.as_os_str().as_bytes(), b"/ws/a/..b/\xff");
        for path in ["", "/etc", "..", "a/../..", "./a", "a/", "a//b", "a\0"] {
            assert!(beneath(&root, path.as_bytes()).is_err(), "{path:?}");
        }
    }
}
