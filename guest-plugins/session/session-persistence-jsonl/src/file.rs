//! One log file, locked for as long as it is open.

use crate::{Compression, paths};
use dsh_sdk::host::storage::{self, File, OpenMode};
use dsh_sdk::host::zstd;
use dsh_sdk::{Error, Result, debug, random};

pub struct LogFile {
    file: File,
    pub compression: Compression,
    written: Checkpoint,
    synced: Checkpoint,
    /// After a failure, whatever lies past `written` is not to be trusted.
    is_torn: bool,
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
        Ok(Self { file, compression, written: checkpoint, synced: checkpoint, is_torn: false })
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
        let mut this = Self { file, compression, written: checkpoint, synced: checkpoint, is_torn };
        if !lines.is_empty() {
            this.append(lines, next).await?;
        } else if is_torn {
            this.file.truncate(bytes).await?;
        }
        this.sync().await.map(|()| this)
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

    pub async fn sync(&mut self) -> Result<()> {
        if self.synced == self.written {
            return Ok(());
        }
        let synced = self.file.sync().await;
        match synced {
            Ok(()) => self.synced = self.written,
            // The OS may have dropped those pages, and a second sync would not say so. They must be written again.
            Err(_) => (self.written, self.is_torn) = (self.synced, true),
        }
        synced
    }
}

fn frame(compression: Compression, lines: String) -> Result<Vec<u8>> {
    match compression {
        Compression::Zstd => zstd::compress(lines.as_bytes()),
        Compression::None => Ok(lines.into_bytes()),
    }
}
