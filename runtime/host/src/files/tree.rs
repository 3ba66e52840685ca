//! Visiting the entries beneath a folder on several threads, for `walk` and `search`.

use super::Error;
use super::checker::{CheckedPath, PathChecker};
use super::errors::WithPath;
use super::ignores::Ignores;
use super::open::open_folder;
use super::pattern::Pattern;
use super::skipped::{Reason, Skipped};
use cap_std::fs::Dir;
use ignore::{WalkBuilder, WalkState};
use parking_lot::{Mutex, RwLock};
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

/// A result stops growing at this size, whatever its query's limit.
pub const MAX_RESULT_BYTES: usize = 8 << 20;

pub const VERSION_CONTROL: [&str; 6] = [".git", ".svn", ".hg", ".bzr", ".jj", ".sl"];

pub struct Tree {
    pub root: CheckedPath,
    pub checker: PathChecker,
    pub pattern: Option<Pattern>,
    /// Whether to leave out what git ignores.
    pub skip_ignored: bool,
    /// Whether folders and links are visited, besides regular files.
    pub finds_folders: bool,
    pub stop: CancellationToken,
    pub skipped: Arc<Skipped>,
}

pub struct Entry<'a> {
    pub folder: &'a Dir,
    pub name: &'a OsStr,
    pub relative: &'a Path,
    /// A link to a folder counts as one.
    pub is_folder: bool,
}

/// The ignore rules of each folder that has been entered, by its path.
type IgnoresByFolder = RwLock<HashMap<OsString, Arc<Ignores>>>;

impl Tree {
    /// Gives each thread a visitor of its own for the entries that match. Links are not followed.
    pub fn visit<V: FnMut(Entry<'_>) -> WalkState + Send>(self, new_visitor: impl Fn() -> V) -> Result<(), Error> {
        open_folder(&self.root.real).and_then(|root| root.entries()).at(self.root.as_ref())?;
        let ignores = IgnoresByFolder::default();
        if self.skip_ignored {
            ignores.write().insert(self.root.real.clone().into(), Ignores::at(&self.root.real)?.into());
        }
        let (tree, failure) = (Arc::new(self), Arc::new(Mutex::new(None)));
        let mut builder = WalkBuilder::new(&tree.root.real);
        builder.standard_filters(false).filter_entry({
            let (tree, failure) = (tree.clone(), failure.clone());
            move |entry| tree.admits(entry, &ignores).map_err(|error| *failure.lock() = Some(error)).unwrap_or(false)
        });
        builder.build_parallel().run(|| {
            let (tree, mut visitor) = (&tree, new_visitor());
            // The last folder stays open, since a folder's files tend to be visited one after another.
            let mut last: Option<(PathBuf, Option<Dir>)> = None;
            Box::new(move |entry| {
                if tree.stop.is_cancelled() {
                    return WalkState::Quit;
                }
                let entry = entry.inspect_err(|error| tree.note_unreadable(error));
                let Some(entry) = entry.ok().filter(|entry| entry.depth() > 0) else { return WalkState::Continue };
                let (relative, is_folder) = (tree.relative(entry.path()), tree.is_folder(&entry));
                let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
                let Some(parent) = entry.path().parent().filter(|_| is_file || tree.lists(relative, is_folder)) else {
                    return WalkState::Continue;
                };
                last.take_if(|(path, _)| path.as_os_str() != parent.as_os_str());
                match last.get_or_insert_with(|| (parent.into(), open_folder(parent).ok())) {
                    (_, Some(folder)) => visitor(Entry { folder, name: entry.file_name(), relative, is_folder }),
                    (_, None) => WalkState::Continue,
                }
            })
        });
        failure.lock().take().map_or(Ok(()), Err)
    }

    /// Whether the entry matches, or is a folder that may hold a match.
    fn admits(&self, entry: &ignore::DirEntry, ignores: &IgnoresByFolder) -> Result<bool, Error> {
        let (path, relative, is_folder) = (entry.path(), self.relative(entry.path()), self.is_folder(entry));
        let Some(kind) = entry.file_type().filter(|kind| kind.is_file() || kind.is_dir() || kind.is_symlink()) else {
            return Ok(false);
        };
        let may_hold_match = is_folder && self.pattern.as_ref().is_none_or(|glob| glob.may_match_beneath(relative));
        let matches = if is_folder { self.lists(relative, true) } else { self.matches(relative, false) };
        let is_wanted = (may_hold_match || matches) && !VERSION_CONTROL.iter().any(|name| entry.file_name() == *name);
        if !is_wanted || !self.checker.is_visible(path) {
            return Ok(false);
        }
        let rules = path.parent().and_then(|parent| ignores.read().get(parent.as_os_str()).cloned());
        if let Some(rules) = rules {
            if rules.leaves_out(path, kind.is_dir()) {
                self.skipped.add(Reason::Ignored, relative, is_folder);
                return Ok(false);
            }
            if kind.is_dir() {
                let inner = rules.inside(path)?;
                ignores.write().insert(path.into(), inner.into());
            }
        }
        if kind.is_symlink() && (may_hold_match || !self.finds_folders) {
            self.skipped.add(Reason::Link, relative, is_folder);
        }
        Ok(true)
    }

    fn is_folder(&self, entry: &ignore::DirEntry) -> bool {
        entry
            .file_type()
            .is_some_and(|kind| kind.is_dir() || kind.is_symlink() && self.checker.links_to_folder(entry.path()))
    }

    fn matches(&self, relative: &Path, is_folder: bool) -> bool {
        self.pattern.as_ref().is_none_or(|glob| glob.matches(relative, is_folder))
    }

    /// Whether a folder or a link is itself a result.
    fn lists(&self, relative: &Path, is_folder: bool) -> bool {
        self.finds_folders && self.matches(relative, is_folder)
    }

    fn note_unreadable(&self, error: &ignore::Error) {
        match error {
            ignore::Error::WithPath { path, .. } => self.skipped.add(Reason::Unreadable, self.relative(path), true),
            ignore::Error::WithDepth { err, .. } => self.note_unreadable(err),
            _ => {}
        }
    }

    fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        let rest = &path.as_os_str().as_bytes()[self.root.real.as_os_str().len()..];
        Path::new(OsStr::from_bytes(rest.strip_prefix(b"/").unwrap_or(rest)))
    }
}
