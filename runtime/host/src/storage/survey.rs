//! Many small reads beneath one folder. Its path is resolved and opened once, which is most of what a read costs.

use super::{Answer, Error, gate};
use crate::files::errors::At;
use crate::files::gate::{Checked, Gate, LastLink};
use crate::files::grants::Access;
use crate::files::place::{Place, open_folder};
use crate::files::{DirEntry, off_thread, read};
use crate::{HasView, View, view};
use bindings::dsh::host::storage_survey::{self, FileHead, Host, HostWithStore};
use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, OpenOptions};
use dsh_kernel::State;
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path};
use wasmtime::component::{Accessor, Linker};

bindings!("import dsh:host/storage-survey@1.1.0;", "dsh:host/file-types" => crate::files::file_types);

/// What an answer or an entry counts for besides its content.
const ANSWER_BYTES: usize = 64;

pub(crate) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    storage_survey::add_to_linker::<_, HasView>(linker, view)
}

impl Host for View<'_> {}

impl<T> HostWithStore<T> for HasView {
    async fn list_dirs(
        accessor: &Accessor<T, Self>,
        folder: String,
        paths: Vec<String>,
    ) -> Answer<Vec<Result<Vec<DirEntry>, Error>>> {
        let list = |place: Place| read::entries(&place.folder.open_dir_nofollow(&place.name)?);
        let size = |entries: &Vec<DirEntry>| entries.iter().map(|entry| ANSWER_BYTES + entry.name.len()).sum::<usize>();
        let (gate, folder) = gate(accessor, &folder);
        Ok(off_thread(move || survey(&gate, &folder, &paths, list, size)).await)
    }

    async fn heads(
        accessor: &Accessor<T, Self>,
        folder: String,
        paths: Vec<String>,
        length: u32,
    ) -> Answer<Vec<Result<Option<FileHead>, Error>>> {
        let (gate, folder) = gate(accessor, &folder);
        // One byte more than fits is enough to be refused.
        let length = u64::from(length).min(gate.instance.limits().message_bytes() as u64 + 1);
        let size = |head: &Option<FileHead>| head.as_ref().map_or(0, |head| head.bytes.len());
        Ok(off_thread(move || survey(&gate, &folder, &paths, |place| head(&place, length).map(Some), size)).await)
    }
}

/// Where nothing is, the answer is the default.
fn survey<A: Default>(
    gate: &Gate,
    folder: &str,
    paths: &[String],
    look: impl Fn(Place) -> io::Result<A>,
    size: impl Fn(&A) -> usize,
) -> Result<Vec<Result<A, Error>>, Error> {
    let folder = gate.check(folder, Access::Read, LastLink::Follow)?;
    let opened = unless_missing(open_folder(&folder.real).map(Some)).at(folder.as_ref())?;
    let mut room = gate.instance.limits().message_bytes();
    let answers = paths.iter().map(|path| {
        let answer = beneath(gate, &folder, path).and_then(|checked| match &opened {
            Some(opened) => unless_missing(place(opened, path.as_ref()).and_then(&look)).at(checked.as_ref()),
            None => Ok(A::default()),
        });
        let taken = ANSWER_BYTES + answer.as_ref().map_or_else(|error| error.message.len(), &size);
        room = room.checked_sub(taken).ok_or_else(|| {
            Error::new("TOO_LARGE", "the answers pass the row's limits.messageMb; ask about fewer paths at once")
        })?;
        Ok(answer)
    });
    answers.collect()
}

fn beneath(gate: &Gate, folder: &Checked, path: &str) -> Result<Checked, Error> {
    if path.is_empty() || !Path::new(path).components().all(|step| matches!(step, Component::Normal(_))) {
        return Err(Error::invalid(format!("{path:?} is not a relative path without `..`")));
    }
    gate.check_real(Checked { real: folder.real.join(path), shown: format!("{}/{path}", folder.shown) }, Access::Read)
}

fn place(top: &Dir, path: &Path) -> io::Result<Place> {
    let mut steps = path.iter();
    let name = steps.next_back().unwrap_or_default().into();
    let first = steps.next().map_or_else(|| top.try_clone(), |first| top.open_dir_nofollow(first))?;
    Ok(Place { folder: steps.try_fold(first, |folder, step| folder.open_dir_nofollow(step))?, name })
}

fn head(place: &Place, length: u64) -> io::Result<FileHead> {
    let (file, metadata) = place.open_regular(OpenOptions::new().read(true))?;
    let length = length.min(metadata.len());
    let mut bytes = Vec::with_capacity(length as usize);
    file.take(length).read_to_end(&mut bytes)?;
    Ok(FileHead { size: metadata.len(), modified_ms: read::modified_ms(&metadata), bytes })
}

fn unless_missing<A: Default>(result: io::Result<A>) -> io::Result<A> {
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
        let read = |path: &str| head(&place(&top, path.as_ref())?, 4).map(|head| (head.size, head.bytes));
        assert_eq!(read("a/b/file").unwrap(), (7, b"cont".into()));
        assert!(["first/b/file", "a/second/file", "a/b/last", "a/b"].iter().all(|path| read(path).is_err()));
    }
}
