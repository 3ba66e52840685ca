//! Keeps a folder of disposable files within an age and a size.

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsMaybeDirExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, MetadataExt, OpenOptions};
use globset::GlobMatcher;
use std::cmp::Reverse;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Anything deeper is not counted.
const MAX_DEPTH: u8 = 64;
const BLOCK_BYTES: u64 = 512;

pub(crate) struct Retention {
    /// How far beneath the folder the entries lie that go as a whole.
    pub depth: u8,
    /// Entries with other names are left alone.
    pub names: Option<GlobMatcher>,
    pub max_age: Duration,
    pub max_bytes: u64,
}

struct Entry {
    path: PathBuf,
    age: Duration,
    bytes: u64,
}

impl Retention {
    /// Works on a thread that the run does not wait for. What is left undone, a later run does.
    pub fn start(self, folder: Dir, remove: impl Fn(&Dir, &Path) + Send + 'static) {
        _ = std::thread::Builder::new().spawn(move || self.apply(&folder, remove));
    }

    fn apply(self, folder: &Dir, remove: impl Fn(&Dir, &Path)) {
        let mut entries = Vec::new();
        collect(folder, Path::new(""), self.depth.min(MAX_DEPTH), &mut entries);
        entries.retain(|entry| self.names.iter().zip(entry.path.file_name()).all(|(names, name)| names.is_match(name)));
        entries.sort_by_key(|entry| Reverse(entry.age));
        let mut total: u64 = entries.iter().map(|entry| entry.bytes).sum();
        let mut options = OpenOptions::new();
        options.read(true).maybe_dir(true).nonblock(true).follow(FollowSymlinks::No);
        for Entry { path, age, bytes } in entries {
            if (age > self.max_age || total > self.max_bytes)
                && let Ok(file) = folder.open_with(&path, &options).map(|file| file.into_std())
                && file.try_lock().is_ok()
            {
                remove(folder, &path);
                total -= bytes;
                _ = path.parent().map(|emptied| folder.remove_dir(emptied));
            }
        }
    }
}

pub(crate) fn remove_entry(folder: &Dir, path: &Path) {
    _ = folder.remove_file(path).or_else(|_| folder.remove_dir_all(path));
}

fn names(folder: &Dir) -> Vec<OsString> {
    folder.entries().into_iter().flatten().flatten().map(|entry| entry.file_name()).collect()
}

fn collect(folder: &Dir, path: &Path, depth: u8, entries: &mut Vec<Entry>) {
    for name in names(folder) {
        if depth > 1 {
            _ = folder.open_dir_nofollow(&name).map(|inner| collect(&inner, &path.join(&name), depth - 1, entries));
        } else if let Ok(changed) = folder.symlink_metadata(&name).and_then(|metadata| metadata.modified()) {
            let age = changed.into_std().elapsed().unwrap_or_default();
            entries.push(Entry { bytes: size(folder, &name, MAX_DEPTH), path: path.join(name), age });
        }
    }
}

fn size(folder: &Dir, name: &OsString, depth: u8) -> u64 {
    match folder.symlink_metadata(name) {
        Ok(metadata) if metadata.is_dir() && depth > 0 => {
            let inner = folder.open_dir_nofollow(name);
            inner.map_or(0, |inner| names(&inner).iter().map(|name| size(&inner, name, depth - 1)).sum())
        }
        found => found.map_or(0, |metadata| metadata.blocks() * BLOCK_BYTES),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs::{self, File};
    use std::time::SystemTime;

    #[test]
    fn the_old_go_first_and_what_is_in_use_stays() {
        let scratch = tempfile::tempdir().unwrap();
        let files =
            [("a/expired", 99), ("b/locked", 98), ("b/old", 3), ("b/newer", 2), ("c/newest", 1), ("c/foreign", 99)];
        let open = files.map(|(name, age)| {
            let path = scratch.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, [1; 1 << 16])).unwrap();
            let file = File::open(path).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(age * 1000)).map(|()| file).unwrap()
        });
        open[1].lock().unwrap();
        let folder = Dir::open_ambient_dir(scratch.path(), cap_std::ambient_authority()).unwrap();
        for (max_bytes, left) in
            [(u64::MAX, [false, true, true, true, true, true]), (7 << 15, [false, true, false, true, true, true])]
        {
            let names = Some(globset::Glob::new("[!f]*").unwrap().compile_matcher());
            Retention { depth: 2, names, max_age: Duration::from_secs(50_000), max_bytes }.apply(&folder, remove_entry);
            assert_eq!(files.map(|(name, _)| folder.exists(name)), left);
        }
        assert!(!folder.exists("a"));
    }
}
