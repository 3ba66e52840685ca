//! Copies one session's lines from the store to its file.

use crate::file::LogFile;
use crate::{Compression, Config, paths};
use dsh_sdk::session::{self, Durability, Header, LogText, format};
use dsh_sdk::task::Mutex;
use dsh_sdk::{Context, Error, Result, warn};
use std::cell::Cell;

pub struct Writer {
    header: Header,
    config: &'static Config,
    /// A loaded log keeps its own compression, whatever the config says.
    pub compression: Compression,
    target: Mutex<Target>,
    /// Taken before `target` by whoever may sync. A write that needs no sync then never waits for the disk.
    syncing: Mutex<()>,
    seen: Cell<u64>,
    /// The size of the log without compression.
    bytes: Cell<u64>,
    has_warned: Cell<bool>,
}

enum Target {
    /// No file exists before the first event.
    Unpublished,
    Open(LogFile),
    /// The file is closed. The number is the seq of the first event that it lacks.
    Released(u64),
}

impl Target {
    fn file(&mut self) -> Option<&mut LogFile> {
        if let Self::Open(file) = self { Some(file) } else { None }
    }

    fn next(&self) -> u64 {
        match self {
            Self::Unpublished => 0,
            Self::Open(file) => file.next(),
            Self::Released(next) => *next,
        }
    }
}

impl Writer {
    /// `loaded` is the file of a session that is continued, with the size of its content.
    pub fn new(header: Header, config: &'static Config, loaded: Option<(LogFile, u64)>) -> Self {
        let (loaded, bytes) = loaded.unzip();
        let (bytes, has_warned) = (Cell::new(bytes.unwrap_or(0)), Cell::new(false));
        let compression = loaded.as_ref().map_or(config.compression, |file| file.compression);
        let target = loaded.map_or(Target::Unpublished, Target::Open);
        Self {
            header,
            config,
            compression,
            seen: Cell::new(target.next()),
            target: Mutex::new(target),
            syncing: Mutex::new(()),
            bytes,
            has_warned,
        }
    }

    pub fn id(&self) -> &str {
        &self.header.id
    }

    /// The seq after the last event that the writer has written or tried to write.
    pub fn seen(&self) -> u64 {
        self.seen.get()
    }

    /// Stores the events before seq `until`, or all that there are.
    pub async fn store(&self, cx: &Context, until: u64, durability: Durability) -> Result<()> {
        if durability == Durability::Os {
            return self.write_until(cx, until, &mut *self.target.lock().await).await;
        }
        let _syncing = self.syncing.lock().await;
        let mut target = self.target.lock().await;
        self.write_until(cx, until, &mut target).await?;
        let Some(sync) = target.file().and_then(|file| file.begin_sync()) else { return Ok(()) };
        drop(target);
        let synced = sync.run().await;
        if let Some(file) = self.target.lock().await.file() {
            file.end_sync(sync, synced.is_ok());
        }
        synced.map_err(|error| self.not_stored(error))
    }

    async fn write_until(&self, cx: &Context, until: u64, target: &mut Target) -> Result<()> {
        while target.next() < until {
            if matches!(*target, Target::Released(_)) {
                return Err(Error::new("SESSION_NOT_FOUND", format!("the session {} has closed", self.id())));
            }
            let batch = session::log::read_lines(cx, self.id().into(), target.next()).await?;
            if batch.lines.is_empty() {
                break;
            }
            self.seen.set(batch.next);
            self.write(target, batch).await.map_err(|error| self.not_stored(error))?;
        }
        Ok(())
    }

    /// Fails once the log is full, which stops the agent while the log can still be opened. The user is warned before.
    pub fn check_size(&self) -> Result<()> {
        let (bytes, limit, id) = (self.bytes.get(), self.config.max_session_bytes(), self.id());
        if bytes > limit {
            let remedy = format!("start a new session, or go on from an earlier turn with --fork {id}@TURN");
            return Err(Error::new(
                "SESSION_FULL",
                format!("the log of this session has passed its limit of {limit} bytes; {remedy}"),
            ));
        }
        if bytes > limit / 4 * 3 && !self.has_warned.replace(true) {
            warn!("the log of {id} has {bytes} bytes and may have {limit}; start a new session soon");
        }
        Ok(())
    }

    /// Closes the file, so that another writer may open it.
    pub async fn release(&self) {
        let _syncing = self.syncing.lock().await;
        let mut target = self.target.lock().await;
        *target = Target::Released(target.next());
    }

    async fn write(&self, target: &mut Target, LogText { lines, next }: LogText) -> Result<()> {
        let lines = if self.config.pack_chunks { lines } else { format::unpack(&lines)? };
        let lines = dsh_portable_log::wrap(&lines);
        let added = lines.len() as u64;
        if let Target::Open(file) = target {
            file.append(lines, next).await?;
        } else {
            let header = format::encode_header(&self.header)?;
            *target = Target::Open(LogFile::publish(&self.folder(), self.compression, header, lines, next).await?);
        }
        self.bytes.update(|bytes| bytes + added);
        Ok(())
    }

    fn folder(&self) -> String {
        paths::folder(&self.config.root, &self.header)
    }

    fn not_stored(&self, cause: Error) -> Error {
        let remedy = match cause.code.as_str() {
            "FS_ALREADY_EXISTS" => "Give the new session another id",
            _ => "Make room there or make it writable, or set another `root` on the row session-persistence-jsonl",
        };
        Error::new("SESSION_NOT_STORED", format!("can't save the session in {}: {cause}. {remedy}", self.folder()))
    }
}
