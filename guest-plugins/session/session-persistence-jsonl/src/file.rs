//! One log file, locked for as long as it is open.

use crate::{Compression, paths};
use dsh_sdk::host::storage::{self, File, OpenMode};
use dsh_sdk::host::zstd;
use dsh_sdk::{Error, Result, debug, random};
use std::rc::Rc;

pub struct LogFile {
    file: Rc<File>,
    pub compression: Compression,
    written: Checkpoint,
    synced: Checkpoint,
    /// After a failure, whatever lies past `written` is not to be trusted.
    is_torn: bool,
}

/// A sync of what had been written when it began.
pub struct PendingSync {
    file: Rc<File>,
    written: Checkpoint,
}

/// A position in the file at the end of a batch.
#[derive(Clone, Copy, PartialEq)]
struct Checkpoint {
    bytes: u64,
    /// The seq of the first event after this position.
    next: u64,
}

impl LogFile {
    /// Creates the file atomically and already locked. It never replaces another file.
    pub async fn publish(
        folder: &str,
        compression: Compression,
        header: String,
        lines: String,
        next: u64,
    ) -> Result<Self> {
        // The header has a frame to itself, so that a listing reads no more than that.
        let content = [frame(compression, header)?, frame(compression, lines)?].concat();
        let log_names = [Compression::Zstd, Compression::None].map(paths::file_name);
        let entries = storage::list_dir(folder.into()).await?;
        if let Some(log) = entries.iter().find(|entry| log_names.contains(&entry.name.as_str())) {
            return Err(Error::new("FS_ALREADY_EXISTS", format!("its folder already holds {}", log.name)));
        }
        let path = format!("{folder}/{}", paths::file_name(compression));
        let temporary = format!("{path}.{:012x}.tmp", random() >> 80);
        let file = File::open(temporary.clone(), OpenMode::Create).await?;
        let checkpoint = Checkpoint { bytes: content.len() as u64, next };
        let published = async {
            file.append(content).await?;
            file.sync().await?;
            storage::rename(temporary.clone(), path, false).await
        };
        if let Err(error) = published.await {
            storage::remove(temporary).await.unwrap_or_else(|error| debug!("{error}"));
            return Err(error);
        }
        Ok(Self { file: file.into(), compression, written: checkpoint, synced: checkpoint, is_torn: false })
    }

    /// Takes over a locked file, putting `lines` in place of all that follows its first `bytes`.
    pub async fn continue_at(
        file: File,
        compression: Compression,
        bytes: u64,
        lines: String,
        next: u64,
    ) -> Result<Self> {
        let is_torn = file.size()? != bytes;
        let checkpoint = Checkpoint { bytes, next };
        let mut this = Self { file: file.into(), compression, written: checkpoint, synced: checkpoint, is_torn };
        if !lines.is_empty() {
            this.append(lines, next).await?;
        } else if is_torn {
            this.file.truncate(bytes).await?;
        }
        if let Some(sync) = this.begin_sync() {
            sync.run().await?;
            this.end_sync(sync, true);
        }
        Ok(this)
    }

    /// The seq of the first event that the file lacks.
    pub fn next(&self) -> u64 {
        self.written.next
    }

    pub async fn append(&mut self, lines: String, next: u64) -> Result<()> {
        let batch = frame(self.compression, lines)?;
        if self.is_torn {
            self.file.truncate(self.written.bytes).await?;
        }
        let bytes = self.written.bytes + batch.len() as u64;
        let appended = self.file.append(batch).await;
        self.is_torn = appended.is_err();
        appended.map(|()| self.written = Checkpoint { bytes, next })
    }

    /// Returns `None` if everything is on disk. Appends may go on until [`LogFile::end_sync`], but no other sync may.
    pub fn begin_sync(&self) -> Option<PendingSync> {
        (self.synced != self.written).then(|| PendingSync { file: self.file.clone(), written: self.written })
    }

    pub fn end_sync(&mut self, sync: PendingSync, has_succeeded: bool) {
        match has_succeeded {
            true => self.synced = sync.written,
            // The OS may have dropped those pages, and a second sync would not say so. They must be written again.
            false => (self.written, self.is_torn) = (self.synced, true),
        }
    }
}

impl PendingSync {
    pub async fn run(&self) -> Result<()> {
        self.file.sync().await
    }
}

fn frame(compression: Compression, lines: String) -> Result<Vec<u8>> {
    match compression {
        Compression::Zstd => zstd::compress(lines.as_bytes()),
        Compression::None => Ok(lines.into_bytes()),
    }
}
