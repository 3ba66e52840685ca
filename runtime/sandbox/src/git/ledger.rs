//! Compares files with the baseline. It records the changes that may last, and takes the others back.

use std::ffi::OsString;
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use super::disk::{self, Content, Identity};
use super::records::{self, Baseline, Record, Records, Writer};
use super::review::{Change, Correction, Role};
use super::scope::Scope;
use super::sleepers::Sleepers;

/// A change that would have made git run a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TakenBack {
    pub path: PathBuf,
    /// A few words, such as `a new hook`. Like the path, they may hold text that a command chose.
    pub change: String,
    /// Where the changed file is kept, unless the change was to delete it.
    pub kept_at: Option<PathBuf>,
}

impl fmt::Display for TakenBack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.change, self.path.display())?;
        self.kept_at.iter().try_for_each(|copy| write!(f, " (kept at {})", copy.display()))
    }
}

/// The state of one check.
pub(super) struct Ledger<'a> {
    pub scope: &'a Scope,
    pub baseline: &'a mut Baseline,
    /// The writers of this run.
    writers: &'a [Writer],
    other_runs: &'a [Record],
    records: Option<&'a Records>,
    kept_folder: Option<PathBuf>,
    pub taken_back: Vec<TakenBack>,
}

impl<'a> Ledger<'a> {
    pub fn new(
        scope: &'a Scope,
        baseline: &'a mut Baseline,
        writers: &'a [Writer],
        other_runs: &'a [Record],
        records: Option<&'a Records>,
    ) -> Self {
        for other in other_runs {
            // Where only another run's commands can have written, that run knows what was there before.
            let is_theirs = |path: &OsString| {
                let path = Path::new(path);
                let writes = |writer: &Writer| writer.scope.is_searched(path);
                scope.is_writable(path) && other.writers.iter().any(writes) && !writers.iter().any(writes)
            };
            baseline.files.retain(|path, _| !is_theirs(path));
            let theirs = &other.baseline;
            baseline.files.extend(theirs.files.iter().filter(|(path, _)| is_theirs(path)).map(cloned));
            baseline.git_dirs.extend(theirs.git_dirs.iter().filter(|(path, _)| is_theirs(path)).map(cloned));
        }
        Self { scope, baseline, writers, other_runs, records, kept_folder: None, taken_back: Vec::new() }
    }

    /// Brings the file at a real path in order, and returns what it then holds.
    pub fn check(&mut self, path: &Path, role: Role<'_>, restores: bool) -> Option<Content> {
        let now = disk::read(path, role.max_bytes());
        let counts = |content: &&Content| match content {
            Content::Link(_) => true,
            Content::Folder => false,
            Content::File { .. } | Content::Other(_) => !matches!(role, Role::Folder),
        };
        let (before, present) = (self.baseline.files.get(path.as_os_str()).filter(counts), now.as_ref().filter(counts));
        if present == before || !self.scope.is_writable(path) {
            return now;
        }
        let change = Change { path, role, before, now: present, restores };
        match self.is_suspect(path, present).then(|| change.review()).flatten() {
            Some(correction) => self.correct(path, now, correction),
            // Switching branches removes a tracked hook, and switching back must be able to bring it back.
            None if !restores && present.is_none() && matches!(role, Role::Hook) => now,
            None => {
                self.remember(path, present);
                now
            }
        }
    }

    pub fn remember(&mut self, path: &Path, content: Option<&Content>) {
        match content {
            Some(content) => self.baseline.files.insert(path.into(), content.clone()),
            None => self.baseline.files.remove(path.as_os_str()),
        };
    }

    /// The baseline's files beneath a folder, each with its path from there.
    pub fn files_in(&self, folder: &Path) -> impl Iterator<Item = (&Path, &Content)> {
        let prefix = folder.join("");
        let later = self.baseline.files.range(OsString::from(&prefix)..);
        later.map_while(move |(path, content)| Some((Path::new(path).strip_prefix(&prefix).ok()?, content)))
    }

    /// Notes a git directory, and returns whether it is the one that the baseline describes. A repository that was
    /// moved takes the user's hooks and keys along.
    pub fn recognise(&mut self, git_dir: &Path) -> bool {
        let Some(identity) = Identity::of(git_dir).filter(|_| self.scope.is_writable(git_dir)) else { return true };
        if let Some(known) = self.baseline.git_dirs.insert(git_dir.into(), identity) {
            if known != identity {
                // The hooks of a deleted repository don't come back in a new one, at this check or a later one.
                let is_gone = |path: &Path| path.starts_with(git_dir) && path.symlink_metadata().is_err();
                self.baseline.files.retain(|path, _| !is_gone(Path::new(path)));
            }
            return known == identity;
        }
        let others = self.baseline.git_dirs.iter().filter(|(path, known)| **known == identity && *path != git_dir);
        // A bare repository may have come with a clone, and must not become a work tree's own.
        let mut origins = others.map(|(path, _)| PathBuf::from(path));
        let Some(old) = origins.find(|old| old.ends_with(".git") || old.file_name() == git_dir.file_name()) else {
            return false;
        };
        let work_trees =
            old.parent().zip(git_dir.parent()).filter(|_| old.ends_with(".git") && git_dir.ends_with(".git"));
        let (from, to) = work_trees.unwrap_or((&old, git_dir));
        let moved: Vec<_> = self.files_in(from).map(|(rest, content)| (to.join(rest), content.clone())).collect();
        for (path, content) in moved.into_iter().filter(|(path, _)| path.symlink_metadata().is_ok()) {
            self.baseline.files.entry(path.into()).or_insert(content);
        }
        true
    }

    /// Whether a command may have made this change. The file must have been read before, so that a process that wakes
    /// meanwhile does not go unnoticed.
    fn is_suspect(&self, path: &Path, now: Option<&Content>) -> bool {
        let may_have_written = |Writer { scope, sleepers }: &Writer| {
            // The temp folder is left out of some checks, so sleep since the last one proves nothing there.
            let has_slept = || !scope.is_temporary(path) && sleepers.as_ref().is_some_and(Sleepers::still_sleep);
            (scope == self.scope || scope.is_searched(path)) && !has_slept()
        };
        let is_known = |other: &Record| now.is_some() && other.baseline.files.get(path.as_os_str()) == now;
        let mut writers = self.writers.iter().chain(self.other_runs.iter().flat_map(|other| &other.writers));
        writers.any(may_have_written) && !self.other_runs.iter().any(is_known)
    }

    fn correct(&mut self, path: &Path, now: Option<Content>, correction: Correction) -> Option<Content> {
        let Correction { content, description: change } = correction;
        let kept_at = now.as_ref().map(|now| self.keep(path, now).or_else(|_| disk::set_aside(path))).transpose();
        match kept_at.and_then(|kept_at| disk::replace(path, content.as_ref()).map(|()| kept_at)) {
            Ok(kept_at) => self.taken_back.push(TakenBack { path: path.into(), change, kept_at }),
            Err(error) => {
                let path = path.display();
                tracing::warn!(
                    "cannot take back {change} in {path}: {error}; check that file before you run git there"
                );
                return None;
            }
        }
        self.remember(path, content.as_ref());
        content
    }

    fn keep(&mut self, path: &Path, content: &Content) -> io::Result<PathBuf> {
        let folder = match (&self.kept_folder, self.records) {
            (Some(folder), _) => folder,
            (None, Some(records)) => self.kept_folder.insert(records.new_kept_folder()?),
            (None, None) => return Err(io::ErrorKind::NotFound.into()),
        };
        records::keep(folder, path, content)
    }
}

fn cloned<T: Clone>((path, value): (&OsString, &T)) -> (OsString, T) {
    (path.clone(), value.clone())
}
