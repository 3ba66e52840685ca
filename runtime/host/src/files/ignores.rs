//! Which entries of a folder git would leave out: those that an ignore file lists, unless they are tracked.

use super::Error;
use super::git_index::TrackedPaths;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// A later file overrides an earlier one.
const IGNORE_FILES: [&str; 2] = [".gitignore", ".ignore"];
const MAX_POINTER_BYTES: u64 = 4096;

/// The rules for the entries of one folder.
#[derive(Clone, Default)]
pub struct Ignores {
    /// The outermost come first.
    lists: Vec<Arc<Gitignore>>,
    repository: Option<Arc<Repository>>,
    /// The folder is ignored, and is visited only for the tracked files in it.
    is_ignored: bool,
}

struct Repository {
    root: PathBuf,
    git_dir: PathBuf,
    tracked: OnceLock<TrackedPaths>,
}

impl Ignores {
    /// The rules where a search starts. Naming an ignored folder asks for its content, so no outer rule applies there.
    pub fn at(root: &Path) -> Result<Self, Error> {
        let top = root.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
        let folders = Vec::from_iter(root.ancestors().take(top + 1));
        folders.into_iter().rev().try_fold(Self::default(), |outer, folder| {
            if outer.lists_path(folder, true) { Self::default() } else { outer }.inside(folder)
        })
    }

    /// The rules for the entries of `folder`, which is one of this folder's.
    pub fn inside(&self, folder: &Path) -> Result<Self, Error> {
        let mut inner = match git_dir(folder) {
            Some(git_dir) => Self::of_repository(folder, git_dir)?,
            None => Self { is_ignored: self.is_ignored || self.lists_path(folder, true), ..self.clone() },
        };
        IGNORE_FILES.iter().try_for_each(|name| inner.add_list(folder, &folder.join(name))).map(|()| inner)
    }

    fn of_repository(root: &Path, git_dir: PathBuf) -> Result<Self, Error> {
        let common = pointer(&git_dir.join("commondir"), "").unwrap_or(git_dir.clone());
        let mut this = Self {
            lists: vec![GitignoreBuilder::new(root).build_global().0.into()],
            repository: Some(Repository { root: root.into(), git_dir, tracked: OnceLock::new() }.into()),
            is_ignored: false,
        };
        this.add_list(root, &common.join("info/exclude")).map(|()| this)
    }

    fn add_list(&mut self, folder: &Path, file: &Path) -> Result<(), Error> {
        match file.metadata() {
            Ok(found) if found.is_file() => {
                let mut builder = GitignoreBuilder::new(folder);
                // As in git, a line that is no valid pattern spoils no other.
                builder.add(file);
                self.lists.extend(builder.build().ok().map(Arc::new));
            }
            // A pipe, or a link to `/dev/zero`, has no end to read to.
            Ok(found) if !found.is_dir() => {
                let remedy = "remove it, or search elsewhere";
                let message = format!("the ignore file {} is a pipe or a device; {remedy}", file.display());
                return Err(Error::new("FS_NOT_REGULAR_FILE", message));
            }
            _ => {}
        }
        Ok(())
    }

    pub fn leaves_out(&self, path: &Path, is_folder: bool) -> bool {
        (self.is_ignored || self.lists_path(path, is_folder))
            && !self.repository.as_ref().is_some_and(|repository| repository.tracks(path))
    }

    fn lists_path(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.lists.iter().rev().map(|list| list.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

impl Repository {
    fn tracks(&self, path: &Path) -> bool {
        let tracked = self.tracked.get_or_init(|| TrackedPaths::read(&self.git_dir.join("index")));
        path.strip_prefix(&self.root).is_ok_and(|relative| tracked.covers(relative.as_os_str().as_bytes()))
    }
}

/// In a submodule or a linked worktree, `.git` is a file that names the folder.
fn git_dir(folder: &Path) -> Option<PathBuf> {
    let git = folder.join(".git");
    if git.metadata().ok()?.is_dir() { Some(git) } else { pointer(&git, "gitdir:") }
}

/// The path that `file` names after `prefix`.
fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let opened = file.is_file().then(|| std::fs::File::open(file))?.ok()?;
    let text = std::io::read_to_string(opened.take(MAX_POINTER_BYTES)).ok()?;
    Some(file.parent()?.join(text.strip_prefix(prefix)?.trim()))
}
