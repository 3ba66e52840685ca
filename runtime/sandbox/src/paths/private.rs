//! The paths that the user hides, by name or by glob.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use parking_lot::Mutex;

use super::index::{Choice, FolderIndex};
use super::resolve::{Resolved, resolve};

const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];

/// One entry of [`Confinement::hidden`](crate::Confinement::hidden).
pub(crate) struct PrivatePath {
    /// The part before the first wildcard.
    start: PathBuf,
    rest: Option<Glob>,
}

struct Glob {
    matcher: GlobMatcher,
    /// How many components a match has, unless `**` leaves that open.
    depth: Option<usize>,
    index: Mutex<FolderIndex>,
}

/// Checks an entry of [`Confinement::hidden`](crate::Confinement::hidden). The error says what is wrong with it.
pub fn check_hidden(entry: &str) -> Result<(), String> {
    PrivatePath::new(entry, Some("/".as_ref()), Some("/".as_ref())).map(drop)
}

impl PrivatePath {
    /// Returns `None` if the entry starts at a workspace or a home, and there is none.
    pub fn new(entry: &str, workspace: Option<&Path>, home: Option<&Path>) -> Result<Option<Self>, String> {
        if entry.trim().is_empty() || entry.contains('\0') {
            return Err("it names no path".into());
        }
        if entry.starts_with('!') {
            return Err("exceptions are not supported; write ./! for a name that starts with !".into());
        }
        if entry.starts_with('~') && !Path::new(entry).starts_with("~") {
            return Err("only ~/ is expanded; write the whole path".into());
        }
        let name = entry.trim_end_matches('/');
        // As in .gitignore, a glob without a slash matches at any depth.
        let is_anywhere = name.contains(WILDCARDS) && !name.contains('/');
        let entry = if is_anywhere { format!("**/{name}") } else { entry.into() };
        let literal = entry.find(WILDCARDS).map_or(entry.len(), |at| entry[..at].rfind('/').map_or(0, |at| at + 1));
        let (start, rest) = (Path::new(&entry[..literal]), entry[literal..].trim_end_matches('/'));
        let rest = (!rest.is_empty()).then(|| Glob::new(rest)).transpose()?;
        let start = match start.strip_prefix("~") {
            Ok(inside) => home.map(|home| home.join(inside)),
            Err(_) if start.is_absolute() => Some(start.into()),
            Err(_) => workspace.map(|workspace| workspace.join(start)),
        };
        // A glob is compared with real paths.
        let real = |start: PathBuf| resolve(&start).filter(|_| rest.is_some()).map_or(start, |path| path.real);
        Ok(start.map(real).map(|start| Self { start, rest }))
    }

    /// The path, if the entry is not a glob.
    pub(super) fn literal(&self) -> Option<Resolved> {
        self.rest.is_none().then(|| resolve(&self.start)).flatten()
    }

    /// Whether the entry is a glob that matches this real path or a folder above it. This does no I/O.
    pub fn matches(&self, real: &Path) -> bool {
        let inside = self.rest.as_ref().zip(real.strip_prefix(&self.start).ok());
        inside.is_some_and(|(glob, path)| {
            path.ancestors().any(|step| !step.as_os_str().is_empty() && glob.matcher.is_match(step))
        })
    }

    /// The paths that the glob matches now.
    pub(super) fn expand(&self) -> Vec<Resolved> {
        let Some(Glob { matcher, depth, index }) = &self.rest else { return Vec::new() };
        let choose = |path: &Path, _| match path.strip_prefix(&self.start) {
            Ok(path) if matcher.is_match(path) => Choice::Take,
            Ok(path) if depth.is_none_or(|depth| path.iter().count() < depth) => Choice::Enter,
            _ => Choice::Skip,
        };
        index.lock().search(&self.start, usize::MAX, choose).iter().filter_map(|path| resolve(path)).collect()
    }
}

impl Glob {
    fn new(text: &str) -> Result<Self, String> {
        if text.split('/').any(|step| matches!(step, "" | "." | "..")) {
            return Err("after a wildcard, no part may be empty, . or ..".into());
        }
        let glob = GlobBuilder::new(text).literal_separator(true).empty_alternates(true).build();
        let glob = glob.map_err(|error| format!("{}; put \\ before a character to take it literally", error.kind()))?;
        let depth = (!text.contains("**")).then(|| text.split('/').count());
        Ok(Self { matcher: glob.compile_matcher(), depth, index: Mutex::default() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_hides_its_matches_and_what_is_beneath_them() {
        for (entry, path, hidden) in [
            ("*.pem", "/ws/a/b.pem", true),
            ("*.pem", "/other/b.pem", false),
            ("./*.pem", "/ws/a/b.pem", false),
            ("keys/*", "/ws/keys/a/b", true),
            ("keys/*", "/ws/keys", false),
            ("**/private/", "/ws/a/private/b", true),
            ("~/.config/*/token", "/u/.config/a/token", true),
            ("/*/a.{key,crt}", "/ws/a.key", true),
            ("../other/?", "/other/a", true),
        ] {
            let private = PrivatePath::new(entry, Some("/ws".as_ref()), Some("/u".as_ref())).unwrap().unwrap();
            assert_eq!(private.matches(path.as_ref()), hidden, "{entry} {path}");
        }
    }

    #[test]
    fn a_malformed_entry_is_refused() {
        for entry in ["", " ", "a[", "{a,b", "!a", "~ada/a", "*/../a", "*//a", "a\\"] {
            assert!(check_hidden(entry).is_err(), "{entry:?}");
        }
    }
}
