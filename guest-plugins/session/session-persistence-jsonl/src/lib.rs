//! Stores each session as a file of JSON lines. It pulls lines from the store in batches, so an append never waits
//! for it and costs it nothing.

mod catalog;
mod closers;
mod contents;
mod file;
mod foreign;
mod import;
mod legacy;
mod paths;
mod recovery;
mod scan;
mod writer;

use dsh_sdk::prelude::*;
use dsh_sdk::session::archive_types::{Listing, LoadedLog, StoredLog, StoredSession};
use dsh_sdk::session::{self, Durability, FlushRequest, Header};
use dsh_sdk::task::{self, Signal};
use dsh_sdk::{debug, warn};
use file::LogFile;
use import::Importer;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;
use writer::Writer;

/// A session stops this far short of the largest log that can be opened, since its last step still adds to it.
const MAX_SESSION_BYTES: u64 = contents::MAX_LOG_BYTES / 4 * 3;
const CLOSING_GRACE: Duration = Duration::from_secs(2);

struct Persistence {
    cx: Context,
    config: Config,
    importer: Importer,
    writers: RefCell<BTreeMap<String, Rc<Writer>>>,
    /// Logs that are locked and repaired, and wait for their sessions to be created.
    loaded: RefCell<Vec<ClaimedLog>>,
    stopped: Signal,
}
impl State for Persistence {}
export!(Persistence: session::persistence, session::archive, session::custody, session::created, session::flush);

struct ClaimedLog {
    header: Header,
    file: LogFile,
    /// Its size without compression.
    bytes: u64,
    claim: Callback,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Config {
    /// The folder that holds all sessions.
    #[schemars(extend("format" = "path"))]
    root: String,
    /// `zstd` writes `session.jsonl.zstd`, and `none` writes `session.jsonl`.
    #[serde(default)]
    compression: Compression,
    /// Whether three or more streamed deltas in a row share a line.
    #[serde(default = "default_pack_chunks")]
    pack_chunks: bool,
    /// How long an event may wait to be written, if no flush comes first.
    #[serde(default = "default_write_batch_max_delay_ms")]
    write_batch_max_delay_ms: u32,
    /// A session whose log has this size, without compression, takes no more steps. At most and by default, 768 MiB.
    #[serde(default)]
    max_session_bytes: Option<u64>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Compression {
    #[default]
    Zstd,
    None,
}

impl Compression {
    fn other(self) -> Self {
        if self == Self::Zstd { Self::None } else { Self::Zstd }
    }
}

impl Config {
    fn max_session_bytes(&self) -> u64 {
        self.max_session_bytes.unwrap_or(MAX_SESSION_BYTES)
    }
}

fn default_pack_chunks() -> bool {
    true
}

fn default_write_batch_max_delay_ms() -> u32 {
    200
}

impl Plugin for Persistence {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        if !config.root.starts_with('/') {
            return Err(Error::config("`root` must be an absolute path, such as !!js dshHomePath('sessions')"));
        }
        if config.write_batch_max_delay_ms == 0 {
            return Err(Error::config("`writeBatchMaxDelayMs` must be at least 1"));
        }
        if config.max_session_bytes() > MAX_SESSION_BYTES {
            return Err(Error::config(format!("`maxSessionBytes` can be at most {MAX_SESSION_BYTES}")));
        }
        let (writers, loaded, stopped) = Default::default();
        let this = Self { importer: Importer::new(cx.clone()), cx, config, writers, loaded, stopped }.install();
        session::created::listen(&this.cx, async |_, header| {
            this.start(header);
            Ok(())
        })?;
        for header in session::log::sessions(&this.cx).await? {
            if this.writer(&header.id).is_none() {
                this.start(header);
            }
        }
        session::flush::listen(&this.cx, async |_, request| this.flush(request).await).map(drop)
    }

    async fn unload() {
        let this = Self::get();
        this.drain().await;
        // At shutdown the sessions' owners unload at the same time, and still log how their turns ended.
        task::race(this.stopped.until(|| this.writers.borrow().is_empty()), task::sleep(CLOSING_GRACE)).await;
        this.drain().await;
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(session::persistence::NAME, "sessionPersistence");
        manifest.optional(session::importer::NAME);
    }
}

impl Persistence {
    fn writer(&self, id: &str) -> Option<Rc<Writer>> {
        self.writers.borrow().get(id).cloned()
    }

    fn start(&'static self, header: Header) {
        let loaded = self.loaded.borrow_mut().extract_if(.., |loaded| loaded.header == header).next();
        let writer = Rc::new(Writer::new(header, &self.config, loaded.map(|loaded| (loaded.file, loaded.bytes))));
        self.writers.borrow_mut().insert(writer.id().into(), writer.clone());
        task::spawn(self.write_in_background(writer));
    }

    fn unlock_unclaimed(&self) {
        self.loaded.borrow_mut().retain(|loaded| loaded.claim.alive());
    }

    /// False once the session has closed, even if another has taken its id.
    fn is_current(&self, writer: &Rc<Writer>) -> bool {
        self.writer(writer.id()).is_some_and(|current| Rc::ptr_eq(&current, writer))
    }

    async fn stop(&self, writer: &Rc<Writer>) {
        writer.release().await;
        if self.is_current(writer) {
            self.writers.borrow_mut().remove(writer.id());
            self.stopped.notify();
        }
    }

    async fn drain(&self) {
        let writers: Vec<_> = self.writers.borrow().values().cloned().collect();
        for writer in writers {
            match writer.store(&self.cx, u64::MAX, Durability::Disk).await {
                Err(error) if !error.is("SESSION_NOT_FOUND") => warn!("{error}"),
                _ => {}
            }
        }
    }

    async fn flush(&self, request: FlushRequest) -> Result<()> {
        let Some(writer) = self.writer(&request.session) else {
            let message = format!("the session {} is not being stored", request.session);
            return if request.closing { Ok(()) } else { Err(Error::new("SESSION_NOT_STORED", message)) };
        };
        let stored = writer.store(&self.cx, request.next, request.durability).await;
        if request.closing {
            self.stop(&writer).await;
            return stored;
        }
        stored.and_then(|()| writer.check_size())
    }

    /// Stores what no flush asks for. The first waiting event starts the delay, and later ones don't extend it.
    async fn write_in_background(&self, writer: Rc<Writer>) {
        let mut awaited = writer.seen();
        // A new file takes several syncs. They overlap with the work on the first request, which then need not wait.
        if awaited == 0 && session::log::reached(&self.cx, writer.id().into(), 0).await == Ok(true) {
            writer.store(&self.cx, u64::MAX, Durability::Os).await.unwrap_or_else(|error| debug!("{error}"));
        }
        while session::log::reached(&self.cx, writer.id().into(), awaited).await == Ok(true) {
            task::sleep(Duration::from_millis(self.config.write_batch_max_delay_ms.into())).await;
            if !self.is_current(&writer) {
                break;
            }
            // The next event or flush tries again, and a flush reports the failure to someone who can act on it.
            if let Err(error) = writer.store(&self.cx, u64::MAX, Durability::Disk).await {
                debug!("{error}");
            }
            awaited = writer.seen().max(awaited + 1);
        }
        self.stop(&writer).await;
    }
}

impl session::persistence::Guest for Persistence {
    async fn locate(_: &Context, header: Header) -> Result<Option<String>> {
        let this = Self::get();
        let compression = this.writer(&header.id).map_or(this.config.compression, |writer| writer.compression);
        Ok(Some(format!("{}/{}", paths::folder(&this.config.root, &header), paths::file_name(compression))))
    }
}

impl session::archive::Guest for Persistence {
    async fn list_sessions(_: &Context, cwd: Option<String>) -> Result<Listing> {
        catalog::list(&Self::get().config, cwd).await
    }

    async fn resolve(_: &Context, id_or_prefix: String) -> Result<StoredSession> {
        let config = &Self::get().config;
        catalog::find(config, &id_or_prefix, catalog::Match::Prefix).await?.describe(config).await
    }

    async fn inspect(_: &Context, id: String) -> Result<StoredLog> {
        let this = Self::get();
        recovery::inspect(&this.config, &this.importer, &id).await
    }
}

impl session::custody::Guest for Persistence {
    async fn load(_: &Context, id: String, claim: Callback) -> Result<LoadedLog> {
        let this = Self::get();
        let (log, file, bytes) = recovery::load(&this.config, &this.importer, &id).await?;
        let header = log.session.header.clone();
        this.loaded.borrow_mut().push(ClaimedLog { header, file, bytes, claim: claim.clone() });
        task::spawn(async move {
            claim.gone().await;
            this.unlock_unclaimed();
        });
        Ok(log)
    }

    async fn remove(_: &Context, id: String) -> Result<()> {
        recovery::remove(&Self::get().config, &id).await
    }
}
