//! How much a row's private folder may hold.

use super::Error;
use ignore::WalkBuilder;
use parking_lot::Mutex;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

/// What a file or folder counts for besides its content, so that empty ones are not free.
pub const ENTRY_BYTES: u64 = 4096;

pub struct Quota {
    folder: PathBuf,
    limit: u64,
    usage: Mutex<Usage>,
}

#[derive(Default)]
struct Usage {
    /// An upper bound on the bytes used. It only grows, so it is too high once something has been removed. It is
    /// unknown before the first write.
    upper_bound: Option<u64>,
    /// The open files. A removed file takes up room for as long as it is open.
    opened: Vec<Weak<File>>,
}

impl Quota {
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit, usage: Mutex::default() }
    }

    pub fn watch(&self, file: &Arc<File>) {
        let mut usage = self.usage.lock();
        usage.opened.retain(|file| file.strong_count() > 0);
        usage.opened.push(Arc::downgrade(file));
    }

    /// Runs `grow` if `bytes` more fit. The disk is measured only when the running total says that they don't.
    pub fn reserve<T>(&self, bytes: u64, grow: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        let mut usage = self.usage.lock();
        let fits = |used: &u64| used.saturating_add(bytes) <= self.limit;
        let used = usage.upper_bound.filter(fits).unwrap_or_else(|| self.measure(&usage));
        usage.upper_bound = Some(if fits(&used) { used + bytes } else { used });
        if !fits(&used) {
            let (folder, limit) = (self.folder.display(), self.limit);
            let message = format!("{folder} would hold over {limit} bytes (limits.storageMb)");
            return Err(Error::new("STORAGE_FULL", message));
        }
        grow()
    }

    fn measure(&self, usage: &Usage) -> u64 {
        let open = usage.opened.iter().filter_map(|file| file.upgrade()?.metadata().ok());
        size_of(&self.folder).saturating_sub(ENTRY_BYTES)
            + open.filter(|file| file.nlink() == 0).map(|file| file.len()).sum::<u64>()
    }
}

/// The size of a file, or of a folder with its content.
pub fn size_of(path: &Path) -> u64 {
    let entries =
        WalkBuilder::new(path).standard_filters(false).build().filter_map(|entry| entry.ok()?.metadata().ok());
    entries.map(|entry| ENTRY_BYTES + if entry.is_file() { entry.len() } else { 0 }).sum()
}
