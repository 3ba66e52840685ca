//! Where a plugin's path leads, and what can be done there without opening a file.

use super::Error;
use super::file::FOLDER_MODE;
use super::quota::{self, ENTRY_BYTES, Quota};
use crate::files::DirEntry;
use crate::files::checker::CheckedPath;
use crate::files::errors::WithPath;
use crate::files::open::{EntryRef, open_folder, sync_folder};
use crate::files::read;
use crate::prune::{Retention, remove_entry};
use std::io::{self, ErrorKind};
use std::sync::Arc;

pub struct Location {
    pub path: CheckedPath,
    /// Only a path in the private folder has a quota.
    pub quota: Option<Arc<Quota>>,
}

impl Location {
    /// Runs `grow` if there is room for `bytes` more.
    pub fn reserve<T>(&self, bytes: u64, grow: impl FnOnce() -> io::Result<T>) -> Result<T, Error> {
        let grow = || grow().at(self.path.as_ref());
        match &self.quota {
            Some(quota) => quota.reserve(bytes, grow),
            None => grow(),
        }
    }

    /// Counts the entries that creating this path would add: the entry itself and its missing parent folders.
    pub fn missing_entries(&self) -> u64 {
        self.path.real.ancestors().take_while(|step| !step.exists()).count() as u64
    }

    pub fn rename_to(&self, target: &Self, replace: bool) -> Result<(), Error> {
        let missing = |source: &EntryRef| source.metadata()?.map(drop).ok_or(ErrorKind::NotFound.into());
        let source = EntryRef::find(&self.path.real).and_then(|source| missing(&source).map(|()| source));
        let source = source.at(self.path.as_ref())?;
        let moved_in = if self.quota.is_none() && target.quota.is_some() { quota::size_of(&self.path.real) } else { 0 };
        let new_folders = target.missing_entries().saturating_sub(1);
        target.reserve(moved_in + new_folders * ENTRY_BYTES, || {
            let (entry, made) = EntryRef::create_parents(&target.path.real, FOLDER_MODE)?;
            source.rename_to(&entry, replace)?;
            let left = (self.path.real.parent() != target.path.real.parent()).then_some(&source.folder);
            made.keep().iter().chain([&entry.folder]).chain(left).try_for_each(sync_folder)
        })
    }

    pub fn remove(&self) -> Result<(), Error> {
        let removed = EntryRef::find(&self.path.real).and_then(|entry| match entry.metadata()? {
            Some(found) if found.is_dir() => entry.folder.remove_dir_all(&entry.name),
            _ => entry.folder.remove_file(&entry.name),
        });
        self.empty_if_missing(removed)
    }

    /// `turn` is held until it is done.
    pub fn prune(&self, retention: Retention, turn: impl Send + 'static) -> Result<(), Error> {
        let started = open_folder(&self.path.real).map(|folder| {
            retention.start(folder, move |folder, path| {
                let _held = &turn;
                remove_entry(folder, path);
            })
        });
        self.empty_if_missing(started)
    }

    pub fn list(&self) -> Result<Vec<DirEntry>, Error> {
        self.empty_if_missing(read::list(&self.path.real))
    }

    fn empty_if_missing<T: Default>(&self, result: io::Result<T>) -> Result<T, Error> {
        match result {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(T::default()),
            result => result.at(self.path.as_ref()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::OpenMode::{Append, Create, Read};
    use super::super::file::OpenFile;
    use super::*;
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::path::PathBuf;

    /// A private folder, not made yet, with room for 100,000 bytes.
    struct PrivateFolder {
        root: PathBuf,
        quota: Arc<Quota>,
        _scratch: tempfile::TempDir,
    }

    impl PrivateFolder {
        fn new() -> Self {
            let scratch = tempfile::tempdir().unwrap();
            let root = scratch.path().canonicalize().unwrap().join("data");
            Self { quota: Arc::new(Quota::new(root.clone(), 100_000)), root, _scratch: scratch }
        }

        fn at(&self, path: &str) -> Location {
            let path = CheckedPath { real: self.root.join(path), display_path: path.into() };
            Location { path, quota: Some(self.quota.clone()) }
        }
    }

    fn code<T>(result: Result<T, Error>) -> String {
        result.map_or_else(|error| error.code, |_| "ok".into())
    }

    #[test]
    fn files_are_private_and_have_one_writer() {
        let data = PrivateFolder::new();
        let writer = OpenFile::open(data.at("deep/log"), Create).unwrap();
        writer.append(b"one two").and(writer.truncate(3)).and(writer.append(b"!")).and(writer.sync()).unwrap();
        let mode = |path| fs::metadata(data.root.join(path)).unwrap().permissions().mode() & 0o777;
        assert_eq!([mode(""), mode("deep"), mode("deep/log")], [0o700, 0o700, 0o600]);

        let reader = OpenFile::open(data.at("deep/log"), Read).unwrap();
        assert_eq!(reader.read(&reader.range(1, u64::MAX, 3).unwrap()).unwrap(), b"ne!");
        assert_eq!(code(reader.range(0, u64::MAX, 3)), "TOO_LARGE");
        assert_eq!([code(reader.append(b"x")), code(writer.truncate(5))], ["INVALID", "INVALID"]);
        assert_eq!(code(OpenFile::open(data.at("deep/log"), Create)), "FS_ALREADY_EXISTS");
        assert_eq!(code(OpenFile::open(data.at("deep/log"), Append)), "STORAGE_LOCKED");
        drop(writer);
        assert_eq!(code(OpenFile::open(data.at("deep/log"), Append)), "ok");
    }

    #[test]
    fn space_is_freed_once_a_file_is_removed_and_closed() {
        let data = PrivateFolder::new();
        let [first, second] = ["a", "b"].map(|name| OpenFile::open(data.at(name), Create).unwrap());
        first.append(&[0; 60_000]).unwrap();
        assert_eq!((code(second.append(&[0; 60_000])), second.size().unwrap()), ("STORAGE_FULL".into(), 0));
        data.at("a").remove().unwrap();
        assert_eq!(code(second.append(&[0; 60_000])), "STORAGE_FULL");
        drop(first);
        assert_eq!(code(second.append(&[0; 60_000])), "ok");
        assert_eq!(code(OpenFile::open(data.at(&("folder/".repeat(20) + "empty")), Create)), "STORAGE_FULL");
    }

    #[test]
    fn a_rename_replaces_only_when_asked() {
        let data = PrivateFolder::new();
        for name in ["a", "b"] {
            OpenFile::open(data.at(name), Create).unwrap().append(name.as_bytes()).unwrap();
        }
        assert_eq!(code(data.at("a").rename_to(&data.at("b"), false)), "FS_ALREADY_EXISTS");
        assert_eq!(code(data.at("none").rename_to(&data.at("other/c"), false)), "FS_NOT_FOUND");
        data.at("a").rename_to(&data.at("b"), true).unwrap();
        data.at("b").rename_to(&data.at("new/c"), false).unwrap();
        assert_eq!(fs::read(data.root.join("new/c")).unwrap(), b"a");
        assert_eq!(data.at("").list().unwrap().len(), 1);
    }

    #[test]
    fn removing_follows_no_link_and_ignores_missing_paths() {
        let data = PrivateFolder::new();
        data.at("none/a").remove().unwrap();
        assert!(data.at("none").list().unwrap().is_empty());
        for name in ["kept/a", "gone/a"] {
            OpenFile::open(data.at(name), Create).unwrap();
        }
        for link in ["link", "gone/link"] {
            symlink(data.root.join("kept"), data.root.join(link)).unwrap();
        }
        data.at("link").remove().and(data.at("gone").remove()).unwrap();
        assert!(data.root.join("kept/a").exists() && data.at("").list().unwrap().len() == 1);
    }
}
