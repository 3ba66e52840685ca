//! The parts of a root's repository that a commit must write, and those that ordinary work never has to. Changes to the
//! rest, and to other repositories, are checked afterwards by [`crate::git`].

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::resolve::resolve;
use crate::git::is_git_dir;

const READ_ONLY_IN_WORKTREE: [&str; 2] = ["commondir", "gitdir"];
const MAX_TEXT_BYTES: u64 = 64 * 1024;

#[derive(Debug, Default)]
pub(super) struct Repository {
    pub read_only: Vec<PathBuf>,
    /// The hooks folder of a repository that exists.
    pub hooks: Option<PathBuf>,
    /// The git directory, if it lies outside the roots.
    pub external_git_dir: Option<PathBuf>,
}

/// The top of the work tree that `folder` lies strictly inside. Like git, this looks neither at or above one of the
/// `ceilings` nor on another file system, and takes no repository that another user owns.
pub(super) fn enclosing_work_tree<'a>(folder: &'a Path, ceilings: &OsStr) -> Option<&'a Path> {
    let (top, dot_git) = folder.ancestors().find_map(|top| Some((top, top.join(".git").symlink_metadata().ok()?)))?;
    let is_in_the_way =
        |ceiling: PathBuf| ceiling != folder && folder.starts_with(&ceiling) && ceiling.starts_with(top);
    let is_found = top != folder
        && (dot_git.is_file() || dot_git.is_dir() && is_git_dir(&top.join(".git")))
        && dot_git.uid() == rustix::process::geteuid().as_raw()
        && folder.metadata().is_ok_and(|own| own.dev() == dot_git.dev())
        && !env::split_paths(ceilings).filter_map(|ceiling| Some(resolve(&ceiling)?.real)).any(is_in_the_way);
    is_found.then_some(top)
}

/// Inspects the repository at `root`. `writable` says whether a command could have written a path, in which case the
/// path is not trusted.
pub(super) fn inspect(root: &Path, writable: impl Fn(&Path) -> bool) -> Repository {
    let dot_git = root.join(".git");
    if !dot_git.is_file() {
        return Repository { external_git_dir: (!writable(root)).then(|| dot_git.clone()), ..Repository::at(&dot_git) };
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
        Self { read_only: vec![git_dir.join("hooks")], hooks, external_git_dir: None }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_for_a_work_tree_ends_at_a_ceiling_or_at_the_nearest_dot_git() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        for folder in [".git/HEAD", ".git/objects", ".git/refs", "a/b", "empty/.git", "empty/b"] {
            fs::create_dir_all(top.join(folder)).unwrap();
        }
        let finds = |folder, ceiling: &Path| enclosing_work_tree(&top.join(folder), ceiling.as_ref()) == Some(&top);
        assert!(finds("a/b", "".as_ref()) && finds("a/b", top.parent().unwrap()) && finds("a/b", &top.join("a/b")));
        assert!(!finds("a/b", &top) && !finds("a/b", &top.join("a")));
        assert_eq!(enclosing_work_tree(&top.join("empty/b"), "".as_ref()), None);
        assert_eq!(enclosing_work_tree(&top, "".as_ref()), None);
    }
}
