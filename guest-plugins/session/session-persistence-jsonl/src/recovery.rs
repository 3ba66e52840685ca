//! Opens a stored log: to look at it, to go on writing it, or to delete it.

use crate::catalog::{self, LogLocation, Match};
use crate::contents::{self, Care, Contents, MAX_LOG_BYTES, Tail};
use crate::file::LogFile;
use crate::foreign::ForeignFile;
use crate::import::Importer;
use crate::scan::{BadLine, Scan};
use crate::{Config, closers};
use dsh_sdk::host::storage::{self, File, OpenMode};
use dsh_sdk::host::storage_survey;
use dsh_sdk::session::archive_types::{LoadedLog, LogNotice, StoredLog, StoredSession};
use dsh_sdk::session::{Header, RequestHeader, format};
use dsh_sdk::{Blob, Error, Result, now, task};
use std::time::Duration;

/// Locking is retried because a reader holds the lock for an instant, to see whether anyone else does.
const LOCK_TRIES: u32 = 5;
const LOCK_PAUSE: Duration = Duration::from_millis(20);
const READ_BYTES: u64 = 1 << 20;

pub async fn inspect(config: &Config, importer: &Importer, id: &str) -> Result<StoredLog> {
    let found = catalog::find(config, id, Match::Whole).await?;
    let (mut session, path) = (found.describe(config).await?, found.path());
    let is_in_use = found.foreign.is_none()
        && File::open(path.clone(), OpenMode::Append).await.is_err_and(|error| error.is("STORAGE_LOCKED"));
    let mut lines = String::new();
    let (scan, tail, tail_bytes) = match &found.foreign {
        Some(foreign) => (import(importer, &found, foreign, &mut session.header).await?, Tail::Nothing, 0),
        None => {
            let file = File::open(path.clone(), OpenMode::Read).await?;
            let (bytes, contents) = read(&found, &file, Care::ParseAll, |settled| lines += settled).await?;
            (contents.scan, contents.tail, bytes.len() - contents.valid_bytes)
        }
    };
    let mut notices = Vec::from_iter(continued_elsewhere(&found, &session).await);
    match tail {
        Tail::Damaged(why) => notices.push(notice("DAMAGED", damage(&found, &scan, &why))),
        Tail::Torn if !is_in_use => {
            notices.push(notice("TORN_TAIL", format!("{path} ends in a torn write of {tail_bytes} bytes")));
        }
        Tail::Torn | Tail::Nothing => {}
    }
    notices.extend(unknown_event(&found, &scan).map(|message| notice("UNKNOWN_EVENT", message)));
    let mut closers = String::new();
    if let Some(turn) = scan.open_turn.filter(|_| is_in_use) {
        notices.push(notice("IN_USE", format!("turn {turn} of {id} is still running")));
    } else {
        closers = closers::of(&scan).map_err(|error| corrupt(&found, error))?.0;
        notices.extend(interruption(id, &scan));
    }
    Ok(StoredLog { session, lines: lines + &scan.lines, closers, notices })
}

/// Also returns the open file, and the size of its content without compression.
pub async fn load(config: &Config, importer: &Importer, id: &str) -> Result<(LoadedLog, LogFile, u64)> {
    let (mut found, mut notices) = (catalog::find(config, id, Match::Whole).await?, Vec::new());
    if let Some(foreign) = &found.foreign {
        notices.push(copy_foreign(config, importer, &found, foreign).await?);
        found = catalog::find(config, id, Match::Whole).await?;
    }
    let (session, path) = (found.describe(config).await?, found.path());
    notices.extend(continued_elsewhere(&found, &session).await);
    let file = lock(&found).await?;
    let mut seed = Blob::new(&[]);
    let extend = |settled: &str| seed = seed.followed_by(settled.as_bytes());
    let (bytes, Contents { scan, valid_bytes, recovered_start, tail }) =
        read(&found, &file, Care::ParseEnd, extend).await?;
    if let Tail::Damaged(why) = &tail {
        return Err(Error::new("CORRUPT_LOG", damage(&found, &scan, why)));
    }
    if let Some(message) = unknown_event(&found, &scan) {
        return Err(Error::new("UNSUPPORTED_LOG", format!("{message}; fork the session to go on without it")));
    }
    let (closers, next) = closers::of(&scan).map_err(|error| corrupt(&found, error))?;
    let repair = async {
        if tail == Tail::Torn {
            let (aside, length) = (set_aside(&found.folder, &bytes[valid_bytes..]).await?, bytes.len() - valid_bytes);
            let message =
                format!("the log of {id} ended in a torn write; its {length} bytes were set aside in {aside}");
            notices.push(notice("TORN_TAIL", message));
        }
        let lines = dsh_portable_log::wrap(&[&scan.lines[recovered_start..], &closers].concat());
        LogFile::continue_at(file, found.compression, valid_bytes as u64, lines, next).await
    };
    let file = repair.await.map_err(|cause| {
        Error::new("SESSION_NOT_STORED", format!("can't repair {path}: {cause}. Make room there or make it writable"))
    })?;
    notices.extend(interruption(id, &scan));
    let last_request = RequestHeader::last_in(&scan.last_header);
    let size = (scan.stored_bytes + closers.len()) as u64;
    let seed = seed.followed_by((scan.lines + &closers).as_bytes());
    Ok((LoadedLog { session, seed, last_request, notices, extra: None }, file, size))
}

/// Stores another program's log in our format, beside the original.
async fn copy_foreign(
    config: &Config,
    importer: &Importer,
    found: &LogLocation,
    foreign: &ForeignFile,
) -> Result<LogNotice> {
    let mut header = found.describe(config).await?.header;
    let scan = import(importer, found, foreign, &mut header).await?;
    LogFile::publish(&found.folder, config.compression, format::encode_header(&header)?, scan.lines, scan.next).await?;
    let message = format!("going on in a copy of {}; deepseek-harness will not see the new turns", found.path());
    Ok(notice("IMPORTED", message))
}

/// Reads another program's log, and completes its header.
async fn import(importer: &Importer, found: &LogLocation, foreign: &ForeignFile, header: &mut Header) -> Result<Scan> {
    let imported = async {
        let bytes = read_bytes(&File::open(found.path(), OpenMode::Read).await?).await?;
        let log = importer.convert(foreign.lines(bytes)?).await?;
        header.seed_length = log.seed_length.or(header.seed_length);
        let mut scan = Scan::new(&found.id);
        match scan.feed(log.lines.as_bytes())? {
            None => Ok(scan),
            Some(BadLine { why, .. }) => {
                let why = format!("its event {} can't be converted: {why}. Open it in deepseek-harness", scan.next);
                Err(Error::new("UNSUPPORTED_LOG", why))
            }
        }
    };
    imported.await.map_err(|error| named(found, error))
}

/// deepseek-harness goes on with a log of version 0 in a file of its own, whichever program began the log.
async fn continued_elsewhere(found: &LogLocation, session: &StoredSession) -> Option<LogNotice> {
    let theirs = ForeignFile::latest_of(&storage::list_dir(found.folder.clone()).await.ok()?)?.name;
    let head = storage_survey::heads(found.folder.clone(), vec![theirs.clone()], 0).await.ok()?.pop()?.ok()??;
    (found.foreign.is_none() && head.modified_ms > session.modified_at).then(|| {
        let cause = format!("deepseek-harness has gone on with {} in {theirs}, and those turns are left out", found.id);
        notice("CONTINUED_ELSEWHERE", format!("{cause}. To use that log instead, move {} away", found.path()))
    })
}

pub async fn remove(config: &Config, id: &str) -> Result<()> {
    let found = catalog::find(config, id, Match::Whole).await?;
    if found.foreign.is_some() {
        let why = format!("{} belongs to deepseek-harness; remove the session there", found.path());
        return Err(Error::new("UNSUPPORTED_LOG", why));
    }
    let _lock = match lock(&found).await {
        Err(error) if error.is("SESSION_LOCKED") => return Err(error),
        // A log that can't even be opened has no writer.
        opened => opened,
    };
    let entries = storage::list_dir(found.folder.clone()).await.unwrap_or_default();
    let has_foreign = ForeignFile::latest_of(&entries).is_some();
    storage::remove(if has_foreign { found.path() } else { found.folder }).await
}

async fn lock(found: &LogLocation) -> Result<File> {
    for _ in 0..LOCK_TRIES {
        match File::open(found.path(), OpenMode::Append).await {
            Err(error) if error.is("STORAGE_LOCKED") => task::sleep(LOCK_PAUSE).await,
            opened => return opened,
        }
    }
    let message =
        format!("the session {} is locked: it is in use by another writer. Wait for that run to end", found.id);
    Err(Error::new("SESSION_LOCKED", message))
}

async fn read(found: &LogLocation, file: &File, care: Care, settled: impl FnMut(&str)) -> Result<(Vec<u8>, Contents)> {
    let bytes = read_bytes(file).await.map_err(|error| named(found, error))?;
    let contents =
        contents::read(&found.id, &bytes, found.compression, care, settled).map_err(|error| named(found, error))?;
    Ok((bytes, contents))
}

/// Reads in pieces, since the host holds a copy of each.
async fn read_bytes(file: &File) -> Result<Vec<u8>> {
    let size = Some(file.size()?).filter(|size| *size <= MAX_LOG_BYTES).ok_or_else(contents::too_large)?;
    let mut bytes = Vec::with_capacity(size as usize);
    for offset in (0..size).step_by(READ_BYTES as usize) {
        bytes.extend(file.read(offset, READ_BYTES.min(size - offset)).await?);
    }
    Ok(bytes)
}

fn named(found: &LogLocation, error: Error) -> Error {
    Error::new(&error.code, format!("{}: {error}", found.path()))
}

async fn set_aside(folder: &str, tail: &[u8]) -> Result<String> {
    let path = format!("{folder}/torn-{}-{:04x}", now(), dsh_sdk::random() as u16);
    let file = File::open(path.clone(), OpenMode::Create).await?;
    file.append(tail.to_vec()).await?;
    file.sync().await.map(|()| path)
}

fn notice(code: &str, message: String) -> LogNotice {
    LogNotice { code: code.into(), message }
}

fn interruption(id: &str, scan: &Scan) -> Option<LogNotice> {
    let message = |turn| format!("turn {turn} of {id} never ended, and counts as interrupted");
    scan.open_turn.map(|turn| notice("INTERRUPTED_TURN", message(turn)))
}

fn unknown_event(found: &LogLocation, scan: &Scan) -> Option<String> {
    let (seq, event_type) = scan.unknown.as_ref()?;
    Some(format!("{}: event {seq} has the unsupported type {event_type:?}, and is not marked ignorable", found.path()))
}

fn damage(found: &LogLocation, scan: &Scan, why: &str) -> String {
    let remedy = match scan.last_ended_turn {
        Some(turn) => format!("Restore the file, or fork the session at its last whole turn: {}@{turn}", found.id),
        None => "Restore the file, or start a new session".into(),
    };
    format!("{} is damaged at event {}: {why}. {remedy}", found.path(), scan.next)
}

fn corrupt(found: &LogLocation, cause: Error) -> Error {
    Error::new("CORRUPT_LOG", format!("{} is damaged in its last turn: {cause}", found.path()))
}
