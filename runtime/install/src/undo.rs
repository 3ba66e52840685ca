//! Changes to a profile's files that are all taken back unless they are kept.

use anyhow::{Context, Result};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

pub struct Undo {
    /// Holds what was replaced or removed, on the profile's file system.
    attic: TempDir,
    steps: Vec<Step>,
}

enum Step {
    Wrote(PathBuf, Option<Vec<u8>>),
    MadeFolder(PathBuf),
    Moved { from: PathBuf, to: PathBuf },
}

/// Whole or not at all. A link stays a link, and a file keeps its mode.
fn replace(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let path = path.canonicalize().unwrap_or(path.into());
    let mut staged = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    staged.write_all(bytes)?;
    if let Ok(former) = path.metadata() {
        staged.as_file().set_permissions(former.permissions())?;
    }
    staged.as_file().sync_all()?;
    Ok(staged.persist(path).map(drop)?)
}

impl Undo {
    pub fn new(home: &Path) -> Result<Self> {
        let attic =
            TempDir::with_prefix_in(".undo", home).with_context(|| format!("can't write in {}", home.display()))?;
        Ok(Self { attic, steps: Vec::new() })
    }

    pub fn write(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        let mut write = || {
            for folder in
                Vec::from_iter(path.ancestors().skip(1).take_while(|folder| !folder.exists())).into_iter().rev()
            {
                fs::create_dir(folder)?;
                self.steps.push(Step::MadeFolder(folder.into()));
            }
            let former = path.exists().then(|| fs::read(path)).transpose()?;
            replace(path, bytes).map(|()| self.steps.push(Step::Wrote(path.into(), former)))
        };
        write().with_context(|| format!("can't write {}", path.display()))
    }

    /// A file or a folder. There need be none.
    pub fn remove(&mut self, path: &Path) -> Result<()> {
        if path.symlink_metadata().is_ok() {
            let to = self.attic.path().join(self.steps.len().to_string());
            fs::rename(path, &to).with_context(|| format!("can't remove {}", path.display()))?;
            self.steps.push(Step::Moved { from: path.into(), to });
        }
        Ok(())
    }

    pub fn keep(mut self) {
        self.steps.clear();
    }
}

impl Drop for Undo {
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
