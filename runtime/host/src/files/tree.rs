//! Visiting the files beneath a folder on several threads, for `walk` and `search`.

use super::Error;
use super::checker::{CheckedPath, PathChecker};
use super::errors::WithPath;
use super::open::open_folder;
use super::pattern::Pattern;
use cap_std::fs::Dir;
use ignore::{WalkBuilder, WalkState};
use parking_lot::Mutex;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

/// A result stops growing at this size, whatever its query's limit.
pub const MAX_RESULT_BYTES: usize = 8 << 20;

const VERSION_CONTROL: [&str; 6] = [".git", ".svn", ".hg", ".bzr", ".jj", ".sl"];
const IGNORE_FILES: [&str; 3] = [".gitignore", ".ignore", ".git/info/exclude"];

pub struct Tree {
    pub root: CheckedPath,
    pub checker: PathChecker,
    pub pattern: Option<Pattern>,
    /// Whether to leave out dot files and what ignore files list.
    pub skip_ignored: bool,
    pub stop: CancellationToken,
}

pub struct Entry<'a> {
    pub folder: &'a Dir,
    pub name: &'a OsStr,
    pub relative: &'a Path,
}

impl Tree {
    /// Gives each thread a visitor of its own for regular files. Links are not followed, and what can't be read
    /// is left out.
    pub fn visit<V: FnMut(Entry<'_>) -> WalkState + Send>(self, new_visitor: impl Fn() -> V) -> Result<(), Error> {
        open_folder(&self.root.real).and_then(|root| root.entries()).at(self.root.as_ref())?;
        if self.skip_ignored {
            self.root.real.ancestors().try_for_each(check_ignore_files)?;
        }
        let tree = Arc::new(self);
        let mut builder = WalkBuilder::new(&tree.root.real);
        let shows_hidden = tree.pattern.as_ref().is_some_and(|pattern| pattern.names_hidden);
        builder.standard_filters(tree.skip_ignored).hidden(tree.skip_ignored && !shows_hidden);

        let failure = Arc::new(Mutex::new(None));
        builder.filter_entry({
            let (tree, failure) = (tree.clone(), failure.clone());
            move |entry| tree.should_visit(entry).map_err(|error| *failure.lock() = Some(error)).unwrap_or(false)
        });
        builder.build_parallel().run(|| {
            let (tree, mut visitor) = (&tree, new_visitor());
            // The last folder stays open, since a folder's files tend to be visited one after another.
            let mut last: Option<(PathBuf, Option<Dir>)> = None;
            Box::new(move |entry| {
                if tree.stop.is_cancelled() {
                    return WalkState::Quit;
                }
                let file = entry.as_ref().ok().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
                let Some((file, parent)) = file.and_then(|file| Some((file, file.path().parent()?))) else {
                    return WalkState::Continue;
                };
                last.take_if(|(path, _)| path.as_os_str() != parent.as_os_str());
                match last.get_or_insert_with(|| (parent.into(), open_folder(parent).ok())) {
                    (_, Some(folder)) => {
                        visitor(Entry { folder, name: file.file_name(), relative: tree.relative(file.path()) })
                    }
                    (_, None) => WalkState::Continue,
                }
            })
        });
        failure.lock().take().map_or(Ok(()), Err)
    }

    fn should_visit(&self, entry: &ignore::DirEntry) -> Result<bool, Error> {
        let (pattern, relative) = (self.pattern.as_ref(), self.relative(entry.path()));
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        let wanted = !VERSION_CONTROL.iter().any(|name| entry.file_name() == *name)
            && pattern
                .is_none_or(|glob| if is_folder { glob.may_match_beneath(relative) } else { glob.matches(relative) })
            && self.checker.is_visible(entry.path());
        if wanted && is_folder && self.skip_ignored {
            check_ignore_files(entry.path())?;
        }
        Ok(wanted)
    }

    fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        let rest = &path.as_os_str().as_bytes()[self.root.real.as_os_str().len()..];
        Path::new(OsStr::from_bytes(rest.strip_prefix(b"/").unwrap_or(rest)))
    }
}

/// Refuses ignore files that are pipes or devices. The walker reads them to their end, and a FIFO or a link to
/// `/dev/zero` has none.
fn check_ignore_files(folder: &Path) -> Result<(), Error> {
    let endless = |path: &PathBuf| path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
    match IGNORE_FILES.iter().map(|name| folder.join(name)).find(endless) {
        Some(path) => Err(Error::new(
            "FS_NOT_REGULAR_FILE",
            format!("the ignore file {} is a pipe or a device; remove it, or search elsewhere", path.display()),
        )),
        None => Ok(()),
    }
}
