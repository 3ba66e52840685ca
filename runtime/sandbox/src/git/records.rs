//! What the guard stores: a record for each run that has commands running, and the files that it took back.
//!
//! A run holds a lock on its record, so a record that nobody holds is that of a killed run.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempPath};

use super::disk::{Content, Identity};
use super::scope::Scope;
use super::sleepers::Sleepers;

/// A run that was stopped in the middle of a check must not hold up the others for ever.
const MAX_LOCK_WAIT: Duration = Duration::from_secs(3);

/// What the guarded files held when they were last found to be in order, by their real paths.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Baseline {
    pub files: BTreeMap<OsString, Content>,
    pub git_dirs: BTreeMap<OsString, Identity>,
}

/// A scope with commands that may have written since its last check.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Writer {
    pub scope: Scope,
    /// The processes, if they all slept when that check began.
    pub sleepers: Option<Sleepers>,
}

#[derive(Deserialize)]
pub(super) struct Record {
    pub writers: Vec<Writer>,
    pub baseline: Baseline,
}

/// A record's file, which is removed on drop.
pub(super) type RecordFile = NamedTempFile<File>;

pub(super) struct Records {
    runs: PathBuf,
    kept: PathBuf,
}

impl Records {
    pub fn new(folder: &Path) -> Self {
        Self { runs: folder.join("runs"), kept: folder.join("kept") }
    }

    /// Keeps other runs from checking, until the result is dropped.
    pub fn lock(&self) -> io::Result<File> {
        let folder =
            File::open(&self.runs).or_else(|_| make_private(&self.runs).and_then(|()| File::open(&self.runs)))?;
        let start = Instant::now();
        while matches!(folder.try_lock(), Err(TryLockError::WouldBlock)) && start.elapsed() < MAX_LOCK_WAIT {
            thread::sleep(Duration::from_micros(200));
        }
        Ok(folder)
    }

    /// Needs the lock.
    pub fn write(&self, writers: &[Writer], baseline: &Baseline) -> io::Result<RecordFile> {
        let mut file = NamedTempFile::new_in(&self.runs)?;
        file.as_file().lock()?;
        file.write_all(&postcard::to_stdvec(&(writers, baseline)).map_err(io::Error::other)?)?;
        Ok(file)
    }

    /// The records of other runs, killed or not. Needs the lock.
    pub fn others(&self, own: Option<&RecordFile>) -> Vec<Record> {
        let others = self.paths().filter(|path| own.is_none_or(|own| own.path().file_name() != path.file_name()));
        others.filter_map(|path| read(&path)).collect()
    }

    /// A record that is being made counts too.
    pub fn has_abandoned(&self) -> bool {
        self.paths().any(|path| unheld(&path).is_some())
    }

    /// Takes over the records of killed runs.
    pub fn abandoned(&self) -> Vec<(RecordFile, Record)> {
        if !self.has_abandoned() {
            return Vec::new();
        }
        // Without the lock, a record that is being made could pass for abandoned.
        let _lock = self.lock();
        let claim =
            |path: PathBuf| Some(NamedTempFile::from_parts(unheld(&path)?, TempPath::try_from_path(path).ok()?));
        // A record that can't be read was cut short, before the command that it was made for could start.
        self.paths().filter_map(claim).filter_map(|file| read(file.path()).map(|record| (file, record))).collect()
    }

    /// Makes a folder for the files of one check.
    pub fn new_kept_folder(&self) -> io::Result<PathBuf> {
        make_private(&self.kept)?;
        let prefix = format!("{}-", SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs());
        Ok(tempfile::Builder::new().prefix(&prefix).tempdir_in(&self.kept)?.keep())
    }

    fn paths(&self) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(&self.runs).into_iter().flatten().flatten().map(|entry| entry.path())
    }
}

/// Stores a copy in `folder`, under the whole path of the original.
pub(super) fn keep(folder: &Path, original: &Path, content: &Content) -> io::Result<PathBuf> {
    let copy = folder.join(original.strip_prefix("/").unwrap_or(original));
    // Nothing is written beneath a link that was kept before.
    if copy.ancestors().take_while(|step| *step != folder).any(Path::is_symlink) {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    make_private(copy.parent().unwrap_or(folder))?;
    match content {
        Content::File { bytes, mode } => {
            File::options().write(true).create_new(true).mode(mode | 0o600).open(&copy)?.write_all(bytes)?;
        }
        Content::Link(target) => symlink(target, &copy)?,
        Content::Folder | Content::Other(_) => return Err(io::ErrorKind::Unsupported.into()),
    }
    Ok(copy)
}

/// Opens and locks a record, unless a run holds it.
fn unheld(path: &Path) -> Option<File> {
    File::open(path).ok().filter(|file| file.try_lock().is_ok())
}

fn read(path: &Path) -> Option<Record> {
    postcard::from_bytes(&fs::read(path).ok()?).ok()
}

fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}
