//! Decides what becomes of one changed file.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::config;
use super::disk::{self, Content};
use super::harmless;
use crate::paths::resolve;

/// How many keys a description names.
const MAX_KEYS: usize = 8;
pub(super) const MAX_POINTER_BYTES: u64 = 1 << 20;

/// What a file is to git.
#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    /// `git_dir` is the repository that it belongs to, if any.
    Config {
        git_dir: Option<&'a Path>,
    },
    Hook,
    /// A file in `remotes` or `branches`, which old versions of git wrote and new ones still read.
    Remote,
    TodoList,
    Strategy,
    /// A `.git` that is no folder. `may_name` judges the folder that a new one names.
    Pointer {
        may_name: &'a dyn Fn(&Path) -> bool,
    },
    CommonDir,
    /// A folder on the way to one of the others.
    Folder,
}

impl Role<'_> {
    pub fn max_bytes(self) -> u64 {
        match self {
            Self::Config { .. } | Self::TodoList => 16 << 20,
            Self::Folder => 0,
            _ => MAX_POINTER_BYTES,
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Config { .. } => "config file",
            Self::Hook => "hook",
            Self::Remote => "remote",
            Self::TodoList => "to-do list",
            Self::Strategy => "merge strategy",
            Self::Pointer { .. } | Self::CommonDir => "pointer to a repository",
            Self::Folder => "link",
        }
    }
}

pub(super) struct Change<'a> {
    pub path: &'a Path,
    pub role: Role<'a>,
    pub before: Option<&'a Content>,
    /// A folder counts as nothing.
    pub now: Option<&'a Content>,
    /// Whether what was deleted comes back.
    pub restores: bool,
}

/// What takes the place of a changed file.
pub(super) struct Correction {
    pub content: Option<Content>,
    pub description: String,
}

impl Change<'_> {
    /// Returns `None` if the change may last.
    pub fn review(&self) -> Option<Correction> {
        let before = self.before.map_or(Some(&[][..]), Content::bytes);
        match (self.role, before, self.now) {
            (Role::Config { git_dir }, Some(before), None | Some(Content::File { .. })) => {
                let now = self.now.and_then(Content::bytes).unwrap_or_default();
                let is_work_tree = |value: &[u8]| git_dir.is_some_and(|git_dir| is_work_tree_of(git_dir, value));
                let config::Cleaned { text, keys } = config::clean(before, now, self.restores, is_work_tree)?;
                Some(self.rewritten(text, describe_keys(&keys)))
            }
            (Role::TodoList, Some(before), Some(Content::File { bytes, .. })) => {
                let had: HashSet<_> = lines(before).map(<[u8]>::trim_ascii).collect();
                let lasts = |line: &&[u8]| !harmless::is_exec_line(line) || had.contains(line.trim_ascii());
                let text: Vec<u8> = lines(bytes).filter(lasts).flatten().copied().collect();
                (text != *bytes).then(|| self.rewritten(text, "the `exec` lines of a rebase".into()))
            }
            (_, _, Some(Content::File { bytes, .. })) if self.is_harmless(bytes) => None,
            (_, _, None) if !self.restores => None,
            _ => self.undone(),
        }
    }

    fn is_harmless(&self, bytes: &[u8]) -> bool {
        let folder = self.path.parent().unwrap_or(self.path);
        match self.role {
            Role::Strategy => harmless::STRATEGIES.iter().any(|name| name.as_bytes() == bytes.trim_ascii_end()),
            // Only a linked worktree has one, and it names the repository that it lies in.
            Role::CommonDir => {
                let main = folder.parent().filter(|parent| parent.ends_with("worktrees")).and_then(Path::parent);
                main.is_some() && target(folder, path_in(bytes)).as_deref() == main
            }
            Role::Pointer { may_name } => {
                let named = |bytes: &[u8]| target(folder, pointer_in(bytes));
                let old = self.before.and_then(Content::bytes).and_then(named).filter(|old| disk::is_git_dir(old));
                let is_allowed = |new: PathBuf| old.map_or_else(|| may_name(&new), |old| old == new);
                // Git refuses any other text, and some packages use an empty `.git` as a marker.
                !bytes.starts_with(b"gitdir: ") || named(bytes).is_some_and(is_allowed)
            }
            _ => false,
        }
    }

    fn rewritten(&self, bytes: Vec<u8>, description: String) -> Correction {
        let mode_of = |content| if let Some(&Content::File { mode, .. }) = content { Some(mode) } else { None };
        let mode = mode_of(self.before).or(mode_of(self.now)).unwrap_or(0o644);
        Correction { content: Some(Content::File { bytes, mode }), description }
    }

    fn undone(&self) -> Option<Correction> {
        // What was too large to remember can't come back.
        let content = self.before.filter(|before| !matches!(before, Content::Other(_))).cloned();
        let is_gone = self.now.is_none();
        let noun = self.role.noun();
        let description = match self.before {
            _ if is_gone && content.is_none() => return None,
            _ if is_gone => format!("the removal of a {noun}"),
            Some(_) => format!("a change to a {noun}"),
            None => format!("a new {noun}"),
        };
        Some(Correction { content, description })
    }
}

/// The path that a `commondir` file holds, read as git reads it.
pub(super) fn path_in(mut bytes: &[u8]) -> Option<&Path> {
    while let [rest @ .., b'\n' | b'\r'] = bytes {
        bytes = rest;
    }
    bytes.split(|byte| *byte == 0).next().map(|path| Path::new(OsStr::from_bytes(path)))
}

/// The path that a `.git` file holds.
pub(super) fn pointer_in(bytes: &[u8]) -> Option<&Path> {
    path_in(bytes.strip_prefix(b"gitdir: ")?)
}

pub(super) fn target(base: &Path, path: Option<&Path>) -> Option<PathBuf> {
    Some(resolve(&base.join(path?))?.real)
}

/// Any other `core.worktree` would make a checkout write to a folder of the command's choosing.
fn is_work_tree_of(git_dir: &Path, value: &[u8]) -> bool {
    let points_back = |work_tree: PathBuf| {
        let pointer = disk::read(&work_tree.join(".git"), MAX_POINTER_BYTES)?;
        Some(target(&work_tree, pointer_in(pointer.bytes()?))? == git_dir)
    };
    target(git_dir, Some(Path::new(OsStr::from_bytes(value)))).and_then(points_back) == Some(true)
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

fn describe_keys(keys: &[String]) -> String {
    let named: Vec<String> = keys.iter().take(MAX_KEYS).map(|key| key.chars().take(80).collect()).collect();
    match keys.len() {
        0 => "a change to a config file that can't be parsed".into(),
        1..=MAX_KEYS => format!("a change to {}", named.join(", ")),
        count => format!("a change to {} and {} more keys", named.join(", "), count - MAX_KEYS),
    }
}
