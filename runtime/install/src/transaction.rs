//! Changes to a profile's files that are all rolled back unless they are committed.

use anyhow::{Context, Result};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

pub struct Transaction {
    /// Holds what was removed. The folder is on the profile's file system, so that a rename can move files there.
    backups: TempDir,
    steps: Vec<Step>,
}

enum Step {
    Wrote(PathBuf, Option<Vec<u8>>),
    MadeFolder(PathBuf),
    Moved { from: PathBuf, to: PathBuf },
}

/// Replaces a file atomically. A link stays a link, and a file keeps its mode.
fn replace(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let path = path.canonicalize().unwrap_or(path.into());
    let mut temp = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    temp.write_all(bytes)?;
    if let Ok(former) = path.metadata() {
        temp.as_file().set_permissions(former.permissions())?;
    }
    temp.as_file().sync_all()?;
    Ok(temp.persist(path).map(drop)?)
}

impl Transaction {
    pub fn new(home: &Path) -> Result<Self> {
        let backups =
            TempDir::with_prefix_in(".undo", home).with_context(|| format!("can't write in {}", home.display()))?;
        Ok(Self { backups, steps: Vec::new() })
    }

    pub fn write(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        let mut write = || {
            self.make_parents(path)?;
            let former = path.exists().then(|| fs::read(path)).transpose()?;
            replace(path, bytes).map(|()| self.steps.push(Step::Wrote(path.into(), former)))
        };
        write().with_context(|| format!("can't write {}", path.display()))
    }

    fn make_parents(&mut self, path: &Path) -> std::io::Result<()> {
        for folder in Vec::from_iter(path.ancestors().skip(1).take_while(|folder| !folder.exists())).into_iter().rev() {
            fs::create_dir(folder)?;
            self.steps.push(Step::MadeFolder(folder.into()));
        }
        Ok(())
    }

    /// Puts a folder in place of whatever is at `to`.
    pub fn place(&mut self, from: &Path, to: &Path) -> Result<()> {
        self.remove(to)?;
        self.make_parents(to)
            .and_then(|()| fs::rename(from, to))
            .with_context(|| format!("can't write {}", to.display()))?;
        self.steps.push(Step::Moved { from: from.into(), to: to.into() });
        Ok(())
    }

    /// Removes a file or a folder, if it exists.
    pub fn remove(&mut self, path: &Path) -> Result<()> {
        if path.symlink_metadata().is_ok() {
            let to = self.backups.path().join(self.steps.len().to_string());
            fs::rename(path, &to).with_context(|| format!("can't remove {}", path.display()))?;
            self.steps.push(Step::Moved { from: path.into(), to });
        }
        Ok(())
    }

    pub fn commit(mut self) {
        self.steps.clear();
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        for step in self.steps.drain(..).rev() {
            let (undone, path) = match step {
                Step::Wrote(path, Some(former)) => (replace(&path, &former), path),
                Step::Wrote(path, None) => (fs::remove_file(&path), path),
                Step::MadeFolder(path) => (fs::remove_dir(&path), path),
                Step::Moved { from, to } => (fs::rename(to, &from), from),
            };
            _ = undone.inspect_err(|error| eprintln!("dsh: can't put {} back as it was: {error}", path.display()));
        }
    }
}
