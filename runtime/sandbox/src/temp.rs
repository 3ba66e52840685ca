//! The run's temp folders. Those that end with the run are all inside one private folder.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode};

use crate::caches;

#[derive(Default)]
pub(crate) struct TempFolders {
    parent: Option<PathBuf>,
    count: u64,
    /// The folders that outlast the run, each with the number of its users.
    lasting: BTreeMap<PathBuf, usize>,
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

    pub fn open(&mut self, folder: &Path) -> io::Result<PathBuf> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let folder = folder.canonicalize()?;
        *self.lasting.entry(folder.clone()).or_default() += 1;
        Ok(folder)
    }

    pub fn is_unused(&self) -> bool {
        self.parent.is_none() && self.lasting.is_empty()
    }

    /// Counts one user of `path` less, and returns whether another remains.
    pub fn leave(&mut self, path: &Path) -> bool {
        self.lasting.get_mut(path).is_some_and(|users| {
            *users = users.saturating_sub(1);
            *users > 0
        })
    }

    /// Removes what need not last of a folder in which no command runs. A folder that is not ours stays as it is.
    pub fn clean(&mut self, path: &Path) {
        if self.lasting.remove(path).is_some() {
            remove_caches(path);
        } else if path.file_name().is_some() && path.parent().is_some_and(|parent| self.parent() == Some(parent)) {
            remove(path);
        }
    }

    pub fn clean_all(self) {
        self.lasting.keys().for_each(|folder| remove_caches(folder));
        self.parent.iter().for_each(|parent| remove(parent));
    }
}

/// Removes the caches in a temp folder, and the folder itself if that leaves it empty.
fn remove_caches(folder: &Path) {
    remove(&folder.join(caches::IN_TEMP));
    let _ = fs::remove_dir(folder);
}

/// Removes a tree, even one in which a command left read-only folders, as Go's module cache does.
pub fn remove(tree: &Path) {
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
