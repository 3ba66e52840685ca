//! Finds logs and reads their headers, many to a call.

use crate::foreign::ForeignFile;
use crate::{Compression, Config, contents, paths};
use dsh_sdk::host::file_types::FileKind;
use dsh_sdk::host::storage;
use dsh_sdk::host::storage_survey::{self, FileHead};
use dsh_sdk::session::Header;
use dsh_sdk::session::archive_types::{Listing, StoredSession, UnreadableLog};
use dsh_sdk::{Error, Result};
use std::cmp::Reverse;

/// Nearly every header fits in this many bytes.
const SHORT_HEAD: u32 = 512;
const LONG_HEAD: u32 = 256 << 10;
const BATCH: usize = 2048;
const SUGGESTIONS: usize = 5;
const ID_PREFIX: &str = "session-";

struct Folder {
    id: String,
    /// The path relative to the root.
    path: String,
}

/// A log file, not yet known to be valid.
pub struct LogLocation {
    pub id: String,
    pub folder: String,
    pub compression: Compression,
    /// Set if the folder has only another program's log.
    pub foreign: Option<ForeignFile>,
    head: Result<FileHead>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Match {
    Whole,
    Prefix,
}

impl LogLocation {
    pub fn path(&self) -> String {
        format!("{}/{}", self.folder, self.file_name())
    }

    fn file_name(&self) -> &str {
        self.foreign.as_ref().map_or(paths::file_name(self.compression), |file| &file.name)
    }

    fn header(&self, start: &[u8]) -> Result<Header> {
        self.foreign.iter().try_for_each(ForeignFile::check_version)?;
        contents::header(start, self.compression, self.foreign.is_some())
    }

    pub async fn describe(&self, config: &Config) -> Result<StoredSession> {
        let (head, path) = (self.head.as_ref().map_err(Error::clone)?, self.path());
        let mut header = self.header(&head.bytes);
        if header.is_err() && head.size > SHORT_HEAD.into() {
            let name = vec![self.file_name().into()];
            if let Some(Ok(Some(long))) = storage_survey::heads(self.folder.clone(), name, LONG_HEAD).await?.pop() {
                header = self.header(&long.bytes);
            }
        }
        let header = header.map_err(|error| Error::new(&error.code, format!("{path}: {error}")))?;
        let due = paths::folder(&config.root, &header);
        if due != self.folder {
            return Err(Error::new("CORRUPT_LOG", format!("{path}: by its header it belongs in {due}; move it there")));
        }
        Ok(StoredSession { header, path: Some(path), modified_at: head.modified_ms, bytes: head.size, extra: None })
    }
}

pub async fn list(config: &Config, cwd: Option<String>) -> Result<Listing> {
    let projects = if let Some(cwd) = &cwd { vec![paths::project(cwd)] } else { projects(config).await? };
    let (folders, mut unreadable) = folders(config, projects).await?;
    let mut sessions = Vec::with_capacity(folders.len());
    for batch in folders.chunks(BATCH) {
        for found in probe(config, batch.iter().collect()).await? {
            match found.describe(config).await {
                // Several working folders can have one project name.
                Ok(session) if cwd.is_some() && session.header.cwd != cwd => {}
                Ok(session) => sessions.push(session),
                Err(error) => unreadable.push(UnreadableLog { id: found.id, error }),
            }
        }
    }
    sessions.sort_by_cached_key(|session| Reverse((session.modified_at, session.header.created_at)));
    Ok(Listing { sessions, unreadable })
}

/// A whole id costs one look into each project, however many sessions there are.
pub async fn find(config: &Config, wanted: &str, how: Match) -> Result<LogLocation> {
    let projects = projects(config).await?;
    let guess = |project: &String| Folder { id: wanted.into(), path: format!("{project}/{}", paths::session(wanted)) };
    let guesses: Vec<Folder> = projects.iter().map(guess).collect();
    let mut found = probe(config, guesses.iter().collect()).await?;
    found.retain(|found| found.head.is_ok());
    if found.is_empty() {
        let (folders, unreadable) = folders(config, projects).await?;
        if let Some(flat) = unreadable.into_iter().find(|log| log.id == wanted) {
            return Err(flat.error);
        }
        let fits = |folder: &&Folder| folder.id == wanted || how == Match::Prefix && has_prefix(&folder.id, wanted);
        found = probe(config, folders.iter().filter(fits).take(BATCH).collect()).await?;
        if found.is_empty() {
            return Err(not_found(&config.root, wanted, folders.iter().map(|folder| folder.id.as_str())));
        }
    }
    match &found[..] {
        [_] => Ok(found.remove(0)),
        [one, other, ..] if one.id == other.id => {
            let message = format!("both {} and {} hold this session; move one away", one.folder, other.folder);
            Err(Error::new("DUPLICATE_SESSION", message))
        }
        _ => {
            let ids: Vec<_> = found.iter().take(SUGGESTIONS).map(|found| found.id.as_str()).collect();
            let more = if found.len() > ids.len() { " and more" } else { "" };
            let message =
                format!("several sessions start with {wanted}: {}{more}. Give more of the id", ids.join(", "));
            Err(Error::new("AMBIGUOUS_SESSION", message))
        }
    }
}

async fn projects(config: &Config) -> Result<Vec<String>> {
    let entries = storage::list_dir(config.root.clone()).await?.into_iter();
    Ok(entries.filter(|entry| may_be_folder(entry.kind)).map(|entry| entry.name).collect())
}

fn may_be_folder(kind: FileKind) -> bool {
    matches!(kind, FileKind::Directory | FileKind::Symlink)
}

async fn folders(config: &Config, projects: Vec<String>) -> Result<(Vec<Folder>, Vec<UnreadableLog>)> {
    let (mut folders, mut unreadable) = (Vec::new(), Vec::new());
    let listings = storage_survey::list_dirs(config.root.clone(), projects.clone()).await?;
    for (project, entries) in projects.into_iter().zip(listings) {
        let entries = entries.unwrap_or_else(|error| {
            unreadable.push(UnreadableLog { id: project.clone(), error });
            Vec::new()
        });
        for entry in entries {
            let path = format!("{project}/{}", entry.name);
            if may_be_folder(entry.kind) {
                folders.push(Folder { id: paths::unescape(&entry.name), path });
            } else if let Some(name) = entry.name.trim_end_matches(".zstd").strip_suffix(".jsonl") {
                let (root, suffix) = (&config.root, &entry.name[name.len()..]);
                let message = format!("{root}/{path} has the old layout; move it to {name}/session{suffix} beside it");
                let error = Error::new("UNSUPPORTED_LOG", message);
                unreadable.push(UnreadableLog { id: paths::unescape(name), error });
            }
        }
    }
    Ok((folders, unreadable))
}

/// The logs in these folders. The configured kind of file wins, so a copy unpacked for reading does no harm.
async fn probe(config: &Config, mut folders: Vec<&Folder>) -> Result<Vec<LogLocation>> {
    let mut found = Vec::new();
    for compression in [config.compression, config.compression.other()] {
        let files = folders.iter().map(|folder| format!("{}/{}", folder.path, paths::file_name(compression)));
        let heads = storage_survey::heads(config.root.clone(), files.collect(), SHORT_HEAD).await?;
        for (folder, head) in std::mem::take(&mut folders).into_iter().zip(heads) {
            let Some(head) = head.transpose() else {
                folders.push(folder);
                continue;
            };
            let path = format!("{}/{}", config.root.trim_end_matches('/'), folder.path);
            found.push(LogLocation { id: folder.id.clone(), folder: path, compression, foreign: None, head });
        }
    }
    found.extend(probe_foreign(config, folders).await?);
    Ok(found)
}

async fn probe_foreign(config: &Config, folders: Vec<&Folder>) -> Result<Vec<LogLocation>> {
    let paths = folders.iter().map(|folder| folder.path.clone()).collect();
    let listings = storage_survey::list_dirs(config.root.clone(), paths).await?;
    let latest = folders.into_iter().zip(listings);
    let latest =
        Vec::from_iter(latest.filter_map(|(folder, entries)| Some((folder, ForeignFile::latest_of(&entries.ok()?)?))));
    let files = latest.iter().map(|(folder, file)| format!("{}/{}", folder.path, file.name)).collect();
    let heads = storage_survey::heads(config.root.clone(), files, SHORT_HEAD).await?;
    let found = latest.into_iter().zip(heads).filter_map(|((folder, file), head)| {
        let (path, compression) =
            (format!("{}/{}", config.root.trim_end_matches('/'), folder.path), file.compression());
        Some(LogLocation {
            id: folder.id.clone(),
            folder: path,
            compression,
            foreign: Some(file),
            head: head.transpose()?,
        })
    });
    Ok(found.collect())
}

fn id_forms(id: &str) -> impl Iterator<Item = &str> {
    [id].into_iter().chain(id.strip_prefix(ID_PREFIX))
}

fn has_prefix(id: &str, prefix: &str) -> bool {
    let has_start = |id: &str| id.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
    !prefix.is_empty() && id_forms(id).any(has_start)
}

fn not_found<'a>(root: &str, wanted: &str, ids: impl Iterator<Item = &'a str>) -> Error {
    let wanted = dsh_sdk::text::head(wanted, 100);
    let distance = |id: &str| strsim::levenshtein(wanted, dsh_sdk::text::head(id, wanted.len()));
    let mut ranked: Vec<_> = ids.filter(|id| *id != wanted).map(|id| (id_forms(id).map(distance).min(), id)).collect();
    ranked.sort_unstable();
    let nearest: Vec<_> = ranked.into_iter().take(SUGGESTIONS).map(|(_, id)| id).collect();
    let hint =
        if nearest.is_empty() { format!("{root} holds none") } else { format!("nearest: {}", nearest.join(", ")) };
    Error::new("SESSION_NOT_FOUND", format!("there is no session {wanted:?}; {hint}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_may_leave_out_the_usual_start_and_differ_in_case() {
        let fits =
            ["session-1a", "1A", "sess", "", "a", "session-1ab2", "é"].map(|start| has_prefix("session-1ab", start));
        assert_eq!(fits, [true, true, true, false, false, false, false]);
    }

    #[test]
    fn an_unknown_id_lists_the_nearest_first() {
        let ids = ["session-9999", "session-12c4", "session-1777"];
        let message = not_found("/root", "12b", ids.into_iter()).message;
        assert!(message.ends_with("nearest: session-12c4, session-1777, session-9999"), "{message}");
        assert!(not_found("/root", "x", [].into_iter()).message.ends_with("/root holds none"));
    }
}
