//! The run's temp folders, all inside one private folder.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode};

#[derive(Default)]
pub(crate) struct TempFolders {
    parent: Option<PathBuf>,
    count: u64,
}

impl TempFolders {
    pub fn create(&mut self) -> io::Result<PathBuf> {
        let parent = match &self.parent {
            Some(parent) => parent,
            None => {
                let private = Permissions::from_mode(0o700);
                let parent = tempfile::Builder::new().prefix("dsh-").permissions(private).tempdir()?;
                self.parent.insert(parent.keep().canonicalize()?)
            }
        };
        self.count += 1;
        let temp = parent.join(self.count.to_string());
        DirBuilder::new().mode(0o700).create(&temp)?;
        Ok(temp)
    }

    pub fn parent(&self) -> Option<&Path> {
        self.parent.as_deref()
    }

    /// Whether `path` is a folder that `create` made, and so ours to remove.
    pub fn owns(&self, path: &Path) -> bool {
        path.file_name().is_some() && path.parent().is_some_and(|parent| self.parent() == Some(parent))
    }
}

/// Removes a tree, even one in which a command left read-only folders, as Go's module cache does.
pub(crate) fn remove(tree: &Path) {
    let removed = fs::remove_dir_all(tree).or_else(|_| {
        make_writable(tree);
        fs::remove_dir_all(tree)
    });
    if let Err(error) = removed
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!("cannot remove the temp folder {}: {error}", tree.display());
    }
}

/// Makes every folder of a tree writable. No command runs by now, so nothing can swap a folder for a symlink.
fn make_writable(tree: &Path) {
    let mut pending = vec![tree.to_owned()];
    while let Some(folder) = pending.pop() {
        let _ = rustix::fs::chmodat(CWD, &folder, Mode::RWXU, AtFlags::empty());
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        pending.extend(
            entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
        );
    }
}
