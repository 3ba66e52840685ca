//! One open file.

use super::quota::{ENTRY_BYTES, Quota};
use super::{Error, Location, OpenMode};
use crate::files::checker::CheckedPath;
use crate::files::errors::WithPath;
use crate::files::open::{EntryRef, open_in, sync_folder};
use crate::files::read::Range;
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use parking_lot::Mutex;
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::sync::Arc;

pub const FOLDER_MODE: u32 = 0o700;
const FILE_MODE: u32 = 0o600;

pub struct OpenFile {
    file: Arc<File>,
    path: CheckedPath,
    writable: bool,
    quota: Option<Arc<Quota>>,
    /// A new file survives a crash only once the folders that lead to it are on disk too.
    unsynced_folders: Mutex<Vec<Dir>>,
}

impl OpenFile {
    pub fn open(location: Location, mode: OpenMode) -> Result<Self, Error> {
        let (writable, real) = (mode != OpenMode::Read, &location.path.real);
        let mut options = OpenOptions::new();
        options.read(true).append(writable);
        let (file, folders) = match mode {
            OpenMode::Create => location.reserve(location.missing_entries() * ENTRY_BYTES, || {
                let (entry, made) = EntryRef::create_parents(real, FOLDER_MODE)?;
                let file = open_in(&entry.folder, &entry.name, options.create_new(true).mode(FILE_MODE))?;
                Ok((file, made.keep().into_iter().chain([entry.folder]).collect()))
            })?,
            OpenMode::Read | OpenMode::Append => {
                let opened = EntryRef::find(real).and_then(|entry| entry.open_regular(&mut options));
                (opened.at(location.path.as_ref())?.0, Vec::new())
            }
        };
        let Location { path, quota } = location;
        if writable {
            lock(&file, &path)?;
        }
        let file = Arc::new(file);
        quota.iter().for_each(|quota| quota.watch(&file));
        Ok(Self { file, path, writable, quota, unsynced_folders: Mutex::new(folders) })
    }

    pub fn size(&self) -> Result<u64, Error> {
        Ok(self.file.metadata().at(self.path.as_ref())?.len())
    }

    pub fn range(&self, offset: u64, length: u64, max_bytes: u64) -> Result<Range, Error> {
        Range::new(self.path.as_ref(), self.size()?, offset, length, max_bytes)
    }

    pub fn read(&self, range: &Range) -> Result<Vec<u8>, Error> {
        range.read(&self.file).at(self.path.as_ref())
    }

    pub fn append(&self, bytes: &[u8]) -> Result<(), Error> {
        self.check_writable()?;
        let append = || append_whole(&self.file, bytes).at(self.path.as_ref());
        self.quota.as_ref().map_or_else(append, |quota| quota.reserve(bytes.len() as u64, append))
    }

    pub fn truncate(&self, size: u64) -> Result<(), Error> {
        self.check_writable()?;
        if size > self.size()? {
            return Err(Error::invalid(format!("{} is shorter than {size} bytes", self.path.display_path)));
        }
        self.file.set_len(size).at(self.path.as_ref())
    }

    pub fn sync(&self) -> Result<(), Error> {
        let mut folders = self.unsynced_folders.lock();
        self.file.sync_data().and_then(|()| folders.iter().try_for_each(sync_folder)).at(self.path.as_ref())?;
        folders.clear();
        Ok(())
    }

    fn check_writable(&self) -> Result<(), Error> {
        self.writable
            .then_some(())
            .ok_or_else(|| Error::invalid(format!("{} is open only to read", self.path.display_path)))
    }
}

fn lock(file: &File, path: &CheckedPath) -> Result<(), Error> {
    match file.try_lock() {
        Ok(()) => Ok(()),
        Err(TryLockError::Error(error)) => Err(error).at(path.as_ref()),
        Err(TryLockError::WouldBlock) => {
            Err(Error::new("STORAGE_LOCKED", format!("{} is in use by another writer", path.display_path)))
        }
    }
}

/// Appends all of `bytes`, in one system call when all goes well. On failure, it removes what it wrote.
fn append_whole(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    let mut written = 0;
    while written < bytes.len() {
        let error = match file.write(&bytes[written..]) {
            Ok(0) => ErrorKind::WriteZero.into(),
            Ok(count) => {
                written += count;
                continue;
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Err(error) => error,
        };
        file.set_len(file.metadata()?.len().saturating_sub(written as u64))?;
        return Err(error);
    }
    Ok(())
}
