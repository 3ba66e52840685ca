//! Paths with no symlink on the way, which most are. Linux can tell that in one call, whatever their depth.

use std::os::fd::OwnedFd;
use std::path::{Component, Path};

use rustix::fs::OFlags;
use rustix::io::{Errno, Result};

/// Opens a handle that only names the path. `NOENT` means that a step is missing, and that none before it is a symlink.
/// After any other error, the caller has to go step by step.
#[cfg(target_os = "linux")]
pub fn open_directly(path: &Path, flags: OFlags) -> Result<OwnedFd> {
    use rustix::fs::{CWD, Mode, ResolveFlags, openat2};
    openat2(CWD, path, flags | OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

/// Always fails, so that the caller goes step by step.
#[cfg(not(target_os = "linux"))]
pub fn open_directly(_: &Path, _: OFlags) -> Result<OwnedFd> {
    Err(Errno::NOSYS)
}

/// Whether it is certain that no step of the path is a symlink.
pub(super) fn is_direct(path: &Path) -> bool {
    // A `..` leads from a missing step back to ones that exist.
    path.components().all(|step| step != Component::ParentDir)
        && matches!(open_directly(path, OFlags::empty()), Ok(_) | Err(Errno::NOENT))
}
