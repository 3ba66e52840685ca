//! Opens the host's paths for a view, and remembers what was there.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{fstat, lstat};
use rustix::io::{Errno, Result};

use super::devices::DEV;
use super::mount;

/// A device and an inode.
type Identity = (u64, u64);

#[derive(Default)]
pub(super) struct Sources(Vec<(PathBuf, Option<Identity>)>);

impl Sources {
    pub fn open(&mut self, path: &Path, host_dev: &OwnedFd) -> Result<Option<OwnedFd>> {
        let found = open_on_host(path, host_dev)?;
        self.note(path, found.as_ref())?;
        Ok(found)
    }

    pub fn note(&mut self, path: &Path, found: Option<&OwnedFd>) -> Result<()> {
        self.0.push((path.into(), identity(found)?));
        Ok(())
    }

    /// Whether each path names the same file as it did, or still none.
    pub fn are_unchanged(&self, host_dev: &OwnedFd) -> bool {
        let look_up = |path| identity(open_on_host(path, host_dev)?.as_ref());
        // Most are credential stores that the user does not have, and `lstat` finds that out more quickly than an open.
        let is_missing = |path: &Path| !path.starts_with(DEV) && matches!(lstat(path), Err(Errno::NOENT));
        self.0.iter().all(|(path, former)| former.is_none() && is_missing(path) || look_up(path) == Ok(*former))
    }
}

/// The fork server has covered the host's `/dev`.
fn open_on_host(path: &Path, host_dev: &OwnedFd) -> Result<Option<OwnedFd>> {
    mount::if_present(match path.strip_prefix(DEV) {
        Ok(beneath) => mount::open_at(host_dev, &Path::new(".").join(beneath)),
        Err(_) => mount::open(path),
    })
}

fn identity(file: Option<&OwnedFd>) -> Result<Option<Identity>> {
    Ok(file.map(fstat).transpose()?.map(|status| (status.st_dev, status.st_ino)))
}
