//! A row's key-value store. Each value is a file, put in place by one rename, so runs that share a home need no lock.

use super::file::OpenFile;
use super::{Access, Error, LastLink, Location, OpenMode, PathChecker, folder_name, locate, read_file};
use crate::files::run_blocking;
use crate::question::FileRange;
use crate::view::{HostResult, pure_view};
use crate::{HasView, View};
use bindings::dsh::host::key_value::{self, Host, HostWithStore};
use dsh_kernel::State;
use serde::de::IgnoredAny;
use std::hash::{BuildHasher, RandomState};
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker};

bindings!("import dsh:host/key-value@1.1.0;");

const FOLDER: &str = "key-value";
/// A byte may take three in a file's name.
const MAX_KEY_BYTES: usize = 80;

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    key_value::add_to_linker::<_, HasView>(linker, pure_view)
}

fn path_of(key: &str) -> Result<String, Error> {
    if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
        return Err(Error::invalid(format!("a key has 1 to {MAX_KEY_BYTES} bytes, and this one has {}", key.len())));
    }
    Ok(format!("{FOLDER}/{}", folder_name(key)))
}

fn file_of<T>(accessor: &Accessor<T, HasView>, key: &str) -> Result<Location, Error> {
    locate(accessor, &path_of(key)?, PathChecker::check_move)
}

/// The key of a file. A value that is still being written has none.
fn key_of(name: &str) -> Option<String> {
    let encoded = name.replace('_', "%");
    let key = percent_encoding::percent_decode_str(&encoded).decode_utf8().ok()?;
    (folder_name(&key) == name).then(|| key.into())
}

impl Host for View<'_> {}

impl<T> HostWithStore<T> for HasView {
    async fn get(accessor: &Accessor<T, Self>, key: String) -> HostResult<Option<String>> {
        let read = match path_of(&key) {
            Ok(path) => read_file(accessor, FileRange { path, offset: 0, length: u64::MAX }).await?,
            Err(invalid) => Err(invalid),
        };
        Ok(match read {
            Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).into())),
            Err(error) if error.code == "FS_NOT_FOUND" => Ok(None),
            Err(error) => Err(error),
        })
    }

    async fn set(accessor: &Accessor<T, Self>, key: String, value: String) -> HostResult<()> {
        let draft = format!("{FOLDER}/.{:x}", RandomState::new().hash_one(&key));
        let [draft, again] = [(); 2].map(|()| locate(accessor, &draft, PathChecker::check_move));
        let target = file_of(accessor, &key);
        let write = move || {
            serde_json::from_str::<IgnoredAny>(&value)
                .map_err(|why| Error::invalid(format!("the value is not JSON: {why}")))?;
            let (target, draft, file) = (target?, draft?, OpenFile::open(again?, OpenMode::Create)?);
            let written = file.append(value.as_bytes()).and_then(|()| file.sync());
            written.and_then(|()| draft.rename_to(&target, true)).inspect_err(|_| _ = draft.remove())
        };
        Ok(run_blocking(write).await)
    }

    async fn remove(accessor: &Accessor<T, Self>, key: String) -> HostResult<()> {
        let location = file_of(accessor, &key);
        Ok(run_blocking(move || location?.remove()).await)
    }

    async fn keys(accessor: &Accessor<T, Self>, prefix: String) -> HostResult<Vec<String>> {
        let folder = locate(accessor, FOLDER, |checker, path| checker.check(path, Access::Read, LastLink::Follow));
        let list = move || {
            let keys = folder?.list()?.into_iter().filter_map(|entry| key_of(&entry.name));
            let mut keys = Vec::from_iter(keys.filter(|key| key.starts_with(&prefix)));
            keys.sort();
            Ok(keys)
        };
        Ok(run_blocking(list).await)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_name_gives_back_its_key_and_a_drafts_gives_none() {
        for key in ["a", "A", "../x_41%41", "键 ."] {
            assert_eq!(key_of(&folder_name(key)).as_deref(), Some(key));
        }
        assert_eq!(key_of(".3f"), None);
    }
}
