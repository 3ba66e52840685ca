//! The new content of a file, until it takes that file's place.

use super::open::{EntryRef, open_in};
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use std::fs::{File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::time::{Duration, Instant};

/// Another program may lock a folder for its own ends, so a write waits only this long.
const LOCK_WAIT: Duration = Duration::from_secs(5);
const LOCK_PAUSE: Duration = Duration::from_millis(1);

/// The temporary name in a locked folder. It is always the same, so that a write removes what a killed one left.
const TEMP_NAME: &str = ".dsh-write.tmp";

/// Keeps other dsh processes from writing in a folder between our check of a version and our rename.
pub struct FolderLock(Option<File>);

impl FolderLock {
    /// Holds nothing if the folder can't be locked, as on some network file systems.
    pub fn take(folder: &Dir) -> Self {
        let began = Instant::now();
        let is_locked = |file: &File| loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) if began.elapsed() < LOCK_WAIT => std::thread::sleep(LOCK_PAUSE),
                locked => return locked.is_ok(),
            }
        };
        Self(folder.open(".").ok().map(|opened| opened.into_std()).filter(is_locked))
    }
}

/// A file that vanishes unless it is published. Where the system allows, it has no name until then, so that even a kill
/// leaves nothing behind.
pub struct StagedFile {
    pub file: File,
    name: TempName,
    is_named: bool,
}

struct TempName(EntryRef);

impl Drop for TempName {
    fn drop(&mut self) {
        _ = self.0.folder.remove_file(&self.0.name);
    }
}

impl TempName {
    fn beside(entry: &EntryRef, lock: &FolderLock) -> io::Result<Self> {
        let name = match lock.0 {
            Some(_) => TEMP_NAME.into(),
            None => format!(".dsh-{:016x}.tmp", RandomState::new().hash_one(())).into(),
        };
        let name = Self(EntryRef { folder: entry.folder.try_clone()?, name });
        _ = entry.folder.remove_file(&name.0.name);
        Ok(name)
    }
}

/// Makes `entry` a symlink in one step. Without `replace`, an existing entry fails with `AlreadyExists`.
pub fn publish_link(entry: &EntryRef, lock: &FolderLock, target: &[u8], replace: bool) -> io::Result<()> {
    let name = TempName::beside(entry, lock)?;
    rustix::fs::symlinkat(target, &entry.folder, if replace { &name.0.name } else { &entry.name })?;
    if replace { name.0.rename_to(entry, true) } else { Ok(()) }
}

impl StagedFile {
    pub fn beside(entry: &EntryRef, lock: &FolderLock, mode: u32) -> io::Result<Self> {
        let name = TempName::beside(entry, lock)?;
        if let Ok(file) = unnamed::create(&entry.folder, mode) {
            return Ok(Self { file, name, is_named: false });
        }
        let file = open_in(&entry.folder, &name.0.name, OpenOptions::new().write(true).create_new(true).mode(mode))?;
        Ok(Self { file, name, is_named: true })
    }

    /// Gives the file the name of `entry`. Without `replace`, an existing one fails with `AlreadyExists`.
    pub fn publish(self, entry: &EntryRef, replace: bool) -> io::Result<File> {
        // A link can't replace a file, so only a new file does without the temporary name.
        if !self.is_named {
            unnamed::link(&self.file, if replace { &self.name.0 } else { entry })?;
        }
        if self.is_named || replace {
            self.name.0.rename_to(entry, replace)?;
        }
        Ok(self.file)
    }
}

#[cfg(target_os = "linux")]
mod unnamed {
    use super::{Dir, EntryRef, File, io};
    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, openat};
    use std::os::fd::AsRawFd;

    fn path(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }

    pub fn create(folder: &Dir, mode: u32) -> io::Result<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(openat(folder, ".", flags, Mode::from_raw_mode(mode))?);
        // Without /proc, the file could never be given a name.
        std::fs::symlink_metadata(path(&file)).map(|_| file)
    }

    pub fn link(file: &File, entry: &EntryRef) -> io::Result<()> {
        Ok(linkat(CWD, path(file), &entry.folder, &entry.name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::{Dir, EntryRef, File, io};

    pub fn create(_: &Dir, _: u32) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn link(_: &File, _: &EntryRef) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
