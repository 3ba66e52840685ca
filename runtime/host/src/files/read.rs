//! Looking at one file or folder.

use super::errors::At;
use super::gate::Checked;
use super::place::{Place, open_folder};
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

pub fn info(path: &Checked, metadata: &Metadata) -> FileInfo {
    FileInfo {
        path: path.shown.clone(),
        kind: kind(metadata.file_type()),
        size: metadata.len(),
        modified_ms: modified_ms(metadata),
        version: version(metadata),
        extra: None,
    }
}

fn kind(kind: FileType) -> FileKind {
    match kind {
        _ if kind.is_file() => FileKind::File,
        _ if kind.is_dir() => FileKind::Directory,
        _ if kind.is_symlink() => FileKind::Symlink,
        _ => FileKind::Other,
    }
}

pub fn stat(path: &Checked) -> Result<Option<FileInfo>, Error> {
    match Place::find(&path.real).and_then(|place| place.metadata()) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        found => Ok(found.at(path.as_ref())?.map(|metadata| info(path, &metadata))),
    }
}

pub fn open(path: &Checked) -> Result<(File, FileInfo), Error> {
    let opened = Place::find(&path.real).and_then(|place| place.open_regular(OpenOptions::new().read(true)));
    opened.map(|(file, metadata)| (file, info(path, &metadata))).at(path.as_ref())
}

/// A stretch of an open file.
pub struct Range {
    offset: u64,
    length: u64,
    /// What the file's size promises. Files in `/proc` promise nothing and still have content.
    pub expected: u64,
}

impl Range {
    /// `TOO_LARGE` if it holds more than `most` bytes.
    pub fn new(path: &Path, size: u64, offset: u64, length: u64, most: u64) -> Result<Self, Error> {
        let expected = size.saturating_sub(offset).min(length);
        if expected > most {
            let message = format!("{}: one read takes up to {most} bytes; read it in parts", path.display());
            return Err(Error::new("TOO_LARGE", message));
        }
        Ok(Self { offset, length: length.min(most), expected })
    }

    pub fn read(&self, file: &File) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.expected as usize);
        Positioned { file, offset: self.offset }.take(self.length).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// Leaves the file's own position alone, since calls may share the file.
struct Positioned<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for Positioned<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|count| self.offset += *count as u64)
    }
}

pub fn list(real: &Path) -> io::Result<Vec<DirEntry>> {
    entries(&open_folder(real)?)
}

/// In name order.
pub fn entries(folder: &Dir) -> io::Result<Vec<DirEntry>> {
    let mut entries = Vec::new();
    for entry in folder.entries()? {
        let entry = entry?;
        entries.push(DirEntry { name: entry.file_name().to_string_lossy().into(), kind: kind(entry.file_type()?) });
    }
    entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}
