//! Reads one file or folder.

use super::checker::CheckedPath;
use super::errors::WithPath;
use super::open::{EntryRef, open_folder};
use super::{DirEntry, Error, FileInfo, FileKind};
use cap_std::fs::{Dir, FileType, Metadata, MetadataExt, OpenOptions};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

pub fn version(metadata: &Metadata) -> String {
    let (modified, changed) = ((metadata.mtime(), metadata.mtime_nsec()), (metadata.ctime(), metadata.ctime_nsec()));
    let (device, inode, size) = (metadata.dev(), metadata.ino(), metadata.len());
    format!("{device:x}:{inode:x}:{size:x}:{:x}.{:x}:{:x}.{:x}", modified.0, modified.1, changed.0, changed.1)
}

pub fn modified_ms(metadata: &Metadata) -> u64 {
    metadata.mtime().saturating_mul(1000).saturating_add(metadata.mtime_nsec() / 1_000_000).try_into().unwrap_or(0)
}

pub fn info(path: &CheckedPath, metadata: &Metadata) -> FileInfo {
    FileInfo {
        path: path.display_path.clone(),
        kind: kind(metadata.file_type()),
        size: metadata.len(),
        modified_ms: modified_ms(metadata),
        version: version(metadata),
        extra: None,
    }
}

pub fn kind(kind: FileType) -> FileKind {
    match kind {
        _ if kind.is_file() => FileKind::File,
        _ if kind.is_dir() => FileKind::Directory,
        _ if kind.is_symlink() => FileKind::Symlink,
        _ => FileKind::Other,
    }
}

pub fn stat(path: &CheckedPath) -> Result<Option<FileInfo>, Error> {
    match EntryRef::find(&path.real).and_then(|entry| entry.metadata()) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        found => Ok(found.at(path.as_ref())?.map(|metadata| info(path, &metadata))),
    }
}

pub fn open(path: &CheckedPath) -> Result<(File, FileInfo), Error> {
    let opened = EntryRef::find(&path.real).and_then(|entry| entry.open_regular(OpenOptions::new().read(true)));
    opened.map(|(file, metadata)| (file, info(path, &metadata))).at(path.as_ref())
}

/// A byte range of an open file.
pub struct Range {
    offset: u64,
    length: u64,
    /// How many bytes the file's size predicts. Files in `/proc` have a size of 0 and still have content.
    pub expected: u64,
}

impl Range {
    /// Fails with `TOO_LARGE` if the range holds more than `max_bytes`.
    pub fn new(path: &Path, size: u64, offset: u64, length: u64, max_bytes: u64) -> Result<Self, Error> {
        let expected = size.saturating_sub(offset).min(length);
        if expected > max_bytes {
            let message = format!("{}: one read takes up to {max_bytes} bytes; read it in parts", path.display());
            return Err(Error::new("TOO_LARGE", message));
        }
        Ok(Self { offset, length: length.min(max_bytes), expected })
    }

    pub fn read(&self, file: &File) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.expected as usize);
        PositionedReader { file, offset: self.offset }.take(self.length).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// A reader that leaves the file's own position alone, since calls may share the file.
struct PositionedReader<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for PositionedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|count| self.offset += *count as u64)
    }
}

pub fn list(real: &Path) -> io::Result<Vec<DirEntry>> {
    entries(&open_folder(real)?)
}

/// Lists a folder in name order.
pub fn entries(folder: &Dir) -> io::Result<Vec<DirEntry>> {
    let mut entries = Vec::new();
    for entry in folder.entries()? {
        let entry = entry?;
        entries.push(DirEntry { name: entry.file_name().to_string_lossy().into(), kind: kind(entry.file_type()?) });
    }
    entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}
