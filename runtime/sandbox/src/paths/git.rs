//! The parts of a root's repository that run code outside the sandbox later, and those that a commit must write.

use std::fs;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::resolve::resolve;

const READ_ONLY: [&str; 3] = ["hooks", "config", "config.worktree"];
const READ_ONLY_IN_WORKTREE: [&str; 3] = ["commondir", "gitdir", "config.worktree"];
const MAX_TEXT_BYTES: u64 = 64 * 1024;

#[derive(Debug, Default)]
pub(super) struct Repository {
    pub read_only: Vec<PathBuf>,
    /// The hooks folder of a repository that exists.
    pub hooks: Option<PathBuf>,
    /// The git directory of a linked worktree or a submodule, which lies outside the root.
    pub external_git_dir: Option<PathBuf>,
}

/// Inspects the repository at `root`. `writable` says whether a command could have written a path, in which case the
/// path is not trusted.
pub(super) fn inspect(root: &Path, writable: impl Fn(&Path) -> bool) -> Repository {
    let dot_git = root.join(".git");
    if !dot_git.is_file() {
        return Repository::at(&dot_git);
    }
    let git_dir = read_text(&dot_git).and_then(|text| follow(root, text.strip_prefix("gitdir:")?));
    let mut repository = match git_dir {
        Some(git_dir) if writable(&git_dir) => Repository::at(main_of(&git_dir).unwrap_or(&git_dir)),
        Some(git_dir) => linked(root, &git_dir).unwrap_or_default(),
        None => Repository::default(),
    };
    repository.read_only.push(dot_git);
    repository
}

impl Repository {
    fn at(git_dir: &Path) -> Self {
        let hooks = git_dir.join("HEAD").exists().then(|| git_dir.join("hooks"));
        Self { read_only: READ_ONLY.map(|name| git_dir.join(name)).into(), hooks, external_git_dir: None }
    }
}

/// Inspects a linked worktree or a submodule. A command can write a `.git` pointer to any repository, so the pointer
/// counts only if that repository points back.
fn linked(root: &Path, git_dir: &Path) -> Option<Repository> {
    let external_git_dir = match main_of(git_dir) {
        Some(main) => (follow(git_dir, &read_text(&git_dir.join("gitdir"))?)? == root.join(".git")).then_some(main)?,
        None => {
            let config = read_text(&git_dir.join("config"))?;
            let work_tree = config.lines().find_map(|line| line.trim().strip_prefix("worktree ="))?;
            (follow(git_dir, work_tree)? == root).then_some(git_dir)?
        }
    };
    let mut repository =
        Repository { external_git_dir: Some(external_git_dir.into()), ..Repository::at(external_git_dir) };
    repository.read_only.extend(READ_ONLY_IN_WORKTREE.map(|name| git_dir.join(name)));
    Some(repository)
}

/// Returns `<main>` for a linked worktree's `<main>/worktrees/<name>`.
fn main_of(git_dir: &Path) -> Option<&Path> {
    git_dir
        .parent()
        .filter(|parent| parent.ends_with("worktrees"))?
        .parent()
        .filter(|main| main.join("objects").is_dir())
}

fn follow(base: &Path, pointer: &str) -> Option<PathBuf> {
    Some(resolve(&base.join(pointer.trim()))?.real)
}

/// Reads a file with a size limit and without blocking, since a command may have left a FIFO or a huge file there.
fn read_text(path: &Path) -> Option<String> {
    let file = fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
    std::io::read_to_string(file.take(MAX_TEXT_BYTES)).ok()
}
