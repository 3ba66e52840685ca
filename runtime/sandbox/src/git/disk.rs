//! File access that a command can't redirect. Every path is real, and no symlink in it is followed, since a command
//! that still runs could swap a folder for one.

use std::ffi::{CString, OsStr, OsString};
use std::fs::{File, Metadata};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags, openat};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

/// Opens a folder that can be searched but not listed.
#[cfg(target_os = "linux")]
const SEARCH: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const SEARCH: OFlags = OFlags::from_bits_retain(libc::O_SEARCH as u32);
const NO_LINK: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Content {
    File {
        bytes: Vec<u8>,
        mode: u32,
    },
    Link(OsString),
    Folder,
    /// A file that is too large or can't be read, a pipe or the like.
    Other(Stamp),
}

impl Content {
    pub fn bytes(&self) -> Option<&[u8]> {
        if let Self::File { bytes, .. } = self { Some(bytes) } else { None }
    }
}

/// A value that differs after any change. A command can't set the time that is part of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub inode: u64,
    pub changed: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self { inode: metadata.ino(), changed: (metadata.ctime(), metadata.ctime_nsec()) }
    }
}

/// A value that stays the same when a folder is moved. The time tells apart folders that reuse an inode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Identity(u64, u64, Option<SystemTime>);

impl Identity {
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = path.symlink_metadata().ok()?;
        Some(Self(metadata.dev(), metadata.ino(), metadata.created().ok().filter(|time| *time > UNIX_EPOCH)))
    }
}

/// Whether git could take a folder for a repository. Git also checks what `HEAD` holds.
pub(crate) fn is_git_dir(folder: &Path) -> bool {
    let has = |name| folder.join(name).symlink_metadata().is_ok();
    has("HEAD") && (has("objects") && has("refs") || has("commondir"))
}

pub(super) fn read(path: &Path, max_bytes: u64) -> Option<Content> {
    let metadata = path.symlink_metadata().ok()?;
    if metadata.is_dir() {
        return Some(Content::Folder);
    }
    if metadata.is_symlink() {
        return Some(Content::Link(path.read_link().ok()?.into()));
    }
    let read_file = || {
        let (folder, name) = open_parent(path, false)?;
        let file = File::from(openat(folder, name, NO_LINK | OFlags::NONBLOCK, Mode::empty())?);
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        file.take(max_bytes + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    match (metadata.is_file() && metadata.len() <= max_bytes).then(read_file) {
        Some(Ok(bytes)) if bytes.len() as u64 <= max_bytes => {
            Some(Content::File { bytes, mode: metadata.mode() & 0o777 })
        }
        Some(Err(error)) if error.kind() == io::ErrorKind::NotFound => None,
        _ => Some(Content::Other(Stamp::of(&metadata))),
    }
}

/// The names in a folder. Git can use a folder that may be searched but not listed, so such a folder is listed too.
pub(super) fn list(folder: &Path) -> io::Result<Vec<OsString>> {
    let (parent, name) = open_parent(folder, false)?;
    with_permission(folder, 0o400, || {
        let entries = Dir::new(openat(&parent, name, NO_LINK | OFlags::DIRECTORY, Mode::empty())?)?;
        let names = entries.map(|entry| Ok(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned()));
        names.filter(|name| !matches!(name, Ok(name) if name == "." || name == "..")).collect()
    })
}

/// Replaces what is at `path` in one step, or removes it.
pub(super) fn replace(path: &Path, content: Option<&Content>) -> io::Result<()> {
    let (folder, name) = open_parent(path, content.is_some())?;
    with_permission(path.parent().unwrap_or(path), 0o200, || {
        let staged = unused_name(name);
        match content {
            Some(Content::File { bytes, mode }) => {
                let flags = NO_LINK | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
                let mut file = File::from(openat(&folder, &staged, flags, Mode::RUSR | Mode::WUSR)?);
                let written =
                    file.write_all(bytes).and_then(|()| file.set_permissions(PermissionsExt::from_mode(*mode)));
                written.inspect_err(|_| _ = rustix::fs::unlinkat(&folder, &staged, AtFlags::empty()))?;
            }
            Some(Content::Link(target)) => rustix::fs::symlinkat(target, &folder, &staged)?,
            None | Some(Content::Folder | Content::Other(_)) => {
                return match rustix::fs::unlinkat(&folder, name, AtFlags::empty()) {
                    Err(Errno::NOENT) => Ok(()),
                    removed => Ok(removed?),
                };
            }
        }
        Ok(rustix::fs::renameat(&folder, &staged, &folder, name)?)
    })
}

/// Gives an entry a name that git ignores, and returns its new path.
pub(super) fn set_aside(path: &Path) -> io::Result<PathBuf> {
    let (folder, name) = open_parent(path, false)?;
    let aside = unused_name(name);
    let rename = || Ok(rustix::fs::renameat(&folder, name, &folder, &aside)?);
    with_permission(path.parent().unwrap_or(path), 0o200, rename).map(|()| path.with_file_name(&aside))
}

/// The ending is that of git's own inactive hooks.
fn unused_name(name: &OsStr) -> OsString {
    let name = OsStr::from_bytes(&name.as_bytes()[..name.len().min(100)]);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    OsString::from_iter([name, format!(".{:x}.sample", now.as_nanos()).as_ref()])
}

fn open_parent(path: &Path, creates: bool) -> io::Result<(OwnedFd, &OsStr)> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let flags = NO_LINK | SEARCH | OFlags::DIRECTORY;
    let mut folder = openat(CWD, "/", flags, Mode::empty())?;
    for step in parent.iter().skip(1) {
        folder = match openat(&folder, step, flags, Mode::empty()) {
            Err(Errno::NOENT) if creates => {
                rustix::fs::mkdirat(&folder, step, Mode::from_raw_mode(0o755))?;
                openat(&folder, step, flags, Mode::empty())?
            }
            opened => opened?,
        };
    }
    Ok((folder, name))
}

/// Runs `work`, and if the folder's mode forbids it, runs it again with the owner's `bits` added for that long.
fn with_permission<T>(folder: &Path, bits: u32, work: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let denied = match work() {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => error,
        done => return done,
    };
    let (parent, name) = open_parent(folder, false)?;
    let (mode, name) = (folder.symlink_metadata()?.mode() & 0o7777, CString::new(name.as_bytes())?);
    // SAFETY: the descriptor is open and the name is a C string. Rustix does not offer this flag on Linux.
    let set_mode = |mode| unsafe {
        libc::fchmodat(parent.as_raw_fd(), name.as_ptr(), mode as libc::mode_t, libc::AT_SYMLINK_NOFOLLOW) == 0
    };
    // Git can't use a folder that it may not search.
    if mode & 0o100 == 0 || !set_mode(mode | bits) {
        return Err(denied);
    }
    let done = work();
    set_mode(mode);
    done
}
