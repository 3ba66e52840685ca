//! Lists a tree with the metadata of each entry, one level at a time and on several threads.

use super::{Entry, Error, PERMISSION_BITS, ScanQuery, Unlisted, stamp};
use crate::files::checker::{LastLink, PathChecker};
use crate::files::errors::WithPath;
use crate::files::grants::Access;
use crate::files::ignores::Ignores;
use crate::files::open::open_folder;
use crate::files::read::kind;
use crate::files::tree::VERSION_CONTROL;
use cap_std::fs::{Metadata, MetadataExt};
use parking_lot::Mutex;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::UNIX_EPOCH;
use tokio_util::sync::CancellationToken;

const MAX_THREADS: usize = 8;
/// Fewer folders than this are listed sooner than a thread starts.
const FOLDERS_PER_THREAD: usize = 8;

/// A folder whose entries have yet to be listed.
struct Folder {
    entry: Entry,
    real: PathBuf,
    /// The rules for its entries.
    ignores: Ignores,
}

#[derive(Default)]
struct Listing {
    entries: Vec<Entry>,
    folders: Vec<Folder>,
}

struct Scan<'a> {
    checker: &'a PathChecker,
    excluded: Vec<PathBuf>,
    limit: usize,
    count: AtomicUsize,
    stop: &'a CancellationToken,
}

pub fn scan(checker: &PathChecker, query: &ScanQuery, stop: &CancellationToken) -> Result<Vec<Entry>, Error> {
    let root = checker.check(&query.root, Access::Read, LastLink::Follow)?;
    let metadata = open_folder(&root.real).and_then(|folder| folder.entries().and(folder.dir_metadata()));
    let entry = describe(Vec::new(), &metadata.at(root.as_ref())?);
    let excluded = query.excluded.iter().filter_map(|path| std::fs::canonicalize(path).ok()).collect();
    let scan = Scan { checker, excluded, limit: query.limit as usize, count: AtomicUsize::new(0), stop };

    let cores = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let ignores = Ignores::at(&root.real).unwrap_or_default();
    let (mut entries, mut level) = (Vec::new(), vec![Folder { entry, real: root.real, ignores }]);
    while !level.is_empty() {
        let helpers = (level.len() / FOLDERS_PER_THREAD).min(cores - 1);
        let (queue, found) = (Mutex::new(level), Mutex::new(Listing::default()));
        let next = || queue.lock().pop();
        let work = || {
            while let Some(folder) = next() {
                let mut listing = scan.list(folder);
                let mut found = found.lock();
                found.entries.append(&mut listing.entries);
                found.folders.append(&mut listing.folders);
            }
        };
        std::thread::scope(|scope| {
            (0..helpers).for_each(|_| _ = scope.spawn(work));
            work();
        });
        let mut found = found.into_inner();
        entries.append(&mut found.entries);
        level = found.folders;
    }
    if stop.is_cancelled() {
        return Err(Error::aborted());
    }
    if scan.count.into_inner() > scan.limit {
        return Err(Error::new("TOO_LARGE", format!("{} has more than {} entries", root.display_path, query.limit)));
    }
    entries.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(entries)
}

impl Scan<'_> {
    /// The folder's own entry and those in it. If it can't be listed whole, none of the latter is given.
    fn list(&self, folder: Folder) -> Listing {
        let listed = self.entries_of(&folder);
        let unlisted = listed.is_err().then_some(Unlisted::Unreadable);
        let mut listing = listed.unwrap_or_default();
        listing.entries.push(Entry { unlisted, ..folder.entry });
        listing
    }

    fn entries_of(&self, folder: &Folder) -> io::Result<Listing> {
        let mut listing = Listing::default();
        for child in open_folder(&folder.real)?.entries()? {
            if self.count.fetch_add(1, Relaxed) >= self.limit || self.stop.is_cancelled() {
                break;
            }
            let child = child?;
            let name = child.file_name();
            let real = folder.real.join(&name);
            if !self.checker.is_visible(&real) {
                continue;
            }
            let metadata = match child.metadata() {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                found => found?,
            };
            let separator: &[u8] = if folder.entry.path.is_empty() { b"" } else { b"/" };
            let entry = describe([&folder.entry.path, separator, name.as_bytes()].concat(), &metadata);
            let unlisted = match metadata.is_dir() {
                _ if VERSION_CONTROL.iter().any(|known| name == *known) => Some(Unlisted::VersionControl),
                false => None,
                true if self.excluded.contains(&real) => Some(Unlisted::Excluded),
                true if folder.ignores.leaves_out(&real, true) => Some(Unlisted::Ignored),
                true => {
                    // An ignore file that can't be read ignores nothing.
                    let ignores = folder.ignores.inside(&real).unwrap_or_else(|_| folder.ignores.clone());
                    listing.folders.push(Folder { entry, real, ignores });
                    continue;
                }
            };
            listing.entries.push(Entry { unlisted, ..entry });
        }
        Ok(listing)
    }
}

fn describe(path: Vec<u8>, metadata: &Metadata) -> Entry {
    let created = metadata.created().ok().and_then(|time| time.into_std().duration_since(UNIX_EPOCH).ok());
    let changed_ms = metadata.ctime().saturating_mul(1000).saturating_add(metadata.ctime_nsec() / 1_000_000);
    Entry {
        path,
        kind: kind(metadata.file_type()),
        mode: metadata.mode() & PERMISSION_BITS,
        size: metadata.len(),
        inode: metadata.ino(),
        // Some file systems give a zero where they have no such time.
        created_ms: created.map(|since| since.as_millis() as u64).filter(|time| *time > 0),
        changed_ms: changed_ms.try_into().unwrap_or(0),
        stamp: stamp(metadata),
        unlisted: None,
    }
}
