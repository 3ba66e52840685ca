//! Many small reads beneath one folder. The folder is resolved and opened only once, since that is most of what a read
//! costs.

use super::{Error, HostResult, checker};
use crate::files::checker::{CheckedPath, LastLink, PathChecker};
use crate::files::errors::WithPath;
use crate::files::grants::Access;
use crate::files::open::{EntryRef, open_folder};
use crate::files::{DirEntry, read, run_blocking};
use crate::{HasView, View, view};
use bindings::dsh::host::storage_survey::{self, FileHead, Host, HostWithStore};
use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, OpenOptions};
use dsh_kernel::State;
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path};
use wasmtime::component::{Accessor, Linker};

bindings!("import dsh:host/storage-survey@1.1.0;", "dsh:host/file-types" => crate::files::file_types);

/// What a result or an entry counts for besides its content.
const OVERHEAD_BYTES: usize = 64;

pub(crate) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    storage_survey::add_to_linker::<_, HasView>(linker, view)
}

impl Host for View<'_> {}

impl<T> HostWithStore<T> for HasView {
    async fn list_dirs(
        accessor: &Accessor<T, Self>,
        folder: String,
        paths: Vec<String>,
    ) -> HostResult<Vec<Result<Vec<DirEntry>, Error>>> {
        let list = |entry: EntryRef| read::entries(&entry.folder.open_dir_nofollow(&entry.name)?);
        let size =
            |entries: &Vec<DirEntry>| entries.iter().map(|entry| OVERHEAD_BYTES + entry.name.len()).sum::<usize>();
        let (checker, folder) = checker(accessor, &folder);
        Ok(run_blocking(move || read_each(&checker, &folder, &paths, list, size)).await)
    }

    async fn heads(
        accessor: &Accessor<T, Self>,
        folder: String,
        paths: Vec<String>,
        length: u32,
    ) -> HostResult<Vec<Result<Option<FileHead>, Error>>> {
        let (checker, folder) = checker(accessor, &folder);
        // Reading one byte more than the limit is enough to fail with `TOO_LARGE`.
        let length = u64::from(length).min(checker.instance.limits().message_bytes() as u64 + 1);
        let size = |head: &Option<FileHead>| head.as_ref().map_or(0, |head| head.bytes.len());
        Ok(run_blocking(move || read_each(&checker, &folder, &paths, |entry| head(&entry, length).map(Some), size))
            .await)
    }
}

/// Calls `read_one` on each of the `paths` beneath `folder`. A missing path yields the default value.
fn read_each<A: Default>(
    checker: &PathChecker,
    folder: &str,
    paths: &[String],
    read_one: impl Fn(EntryRef) -> io::Result<A>,
    size: impl Fn(&A) -> usize,
) -> Result<Vec<Result<A, Error>>, Error> {
    let folder = checker.check(folder, Access::Read, LastLink::Follow)?;
    let opened = default_if_missing(open_folder(&folder.real).map(Some)).at(folder.as_ref())?;
    let mut bytes_left = checker.instance.limits().message_bytes();
    let answers = paths.iter().map(|path| {
        let answer = check_beneath(checker, &folder, path).and_then(|checked| match &opened {
            Some(opened) => {
                default_if_missing(entry_beneath(opened, path.as_ref()).and_then(&read_one)).at(checked.as_ref())
            }
            None => Ok(A::default()),
        });
        let taken = OVERHEAD_BYTES + answer.as_ref().map_or_else(|error| error.message.len(), &size);
        bytes_left = bytes_left.checked_sub(taken).ok_or_else(|| {
            Error::new("TOO_LARGE", "the answers pass the row's limits.messageMb; ask about fewer paths at once")
        })?;
        Ok(answer)
    });
    answers.collect()
}

fn check_beneath(checker: &PathChecker, folder: &CheckedPath, path: &str) -> Result<CheckedPath, Error> {
    if path.is_empty() || !Path::new(path).components().all(|step| matches!(step, Component::Normal(_))) {
        return Err(Error::invalid(format!("{path:?} is not a relative path without `..`")));
    }
    checker.check_real(
        CheckedPath { real: folder.real.join(path), display_path: format!("{}/{path}", folder.display_path) },
        Access::Read,
    )
}

fn entry_beneath(top: &Dir, path: &Path) -> io::Result<EntryRef> {
    let mut steps = path.iter();
    let name = steps.next_back().unwrap_or_default().into();
    let first = steps.next().map_or_else(|| top.try_clone(), |first| top.open_dir_nofollow(first))?;
    Ok(EntryRef { folder: steps.try_fold(first, |folder, step| folder.open_dir_nofollow(step))?, name })
}

fn head(entry: &EntryRef, length: u64) -> io::Result<FileHead> {
    let (file, metadata) = entry.open_regular(OpenOptions::new().read(true))?;
    let length = length.min(metadata.len());
    let mut bytes = Vec::with_capacity(length as usize);
    file.take(length).read_to_end(&mut bytes)?;
    Ok(FileHead { size: metadata.len(), modified_ms: read::modified_ms(&metadata), bytes })
}

fn default_if_missing<A: Default>(result: io::Result<A>) -> io::Result<A> {
    result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(A::default()) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;
    use std::os::unix::fs::symlink;

    #[test]
    fn a_head_is_read_through_no_link() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("a/b")).and_then(|()| fs::write(root.join("a/b/file"), "content")).unwrap();
        for (link, target) in [("first", "a"), ("a/second", "b"), ("a/b/last", "file")] {
            symlink(target, root.join(link)).unwrap();
        }
        let top = open_folder(&root).unwrap();
        let read = |path: &str| head(&entry_beneath(&top, path.as_ref())?, 4).map(|head| (head.size, head.bytes));
        assert_eq!(read("a/b/file").unwrap(), (7, b"cont".into()));
        assert!(["first/b/file", "a/second/file", "a/b/last", "a/b"].iter().all(|path| read(path).is_err()));
    }
}
