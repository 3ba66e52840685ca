//! The glob patterns of `walk` and `search` queries. This module does no I/O.

use super::Error;
use globset::{GlobBuilder, GlobSet};
use std::path::{Path, PathBuf};

pub struct Pattern {
    glob: GlobSet,
    /// Whether the glob is matched against the file name alone.
    any_depth: bool,
    /// The folders before the first wildcard. Nothing outside them can match.
    start: PathBuf,
    /// How many components a matching path has, unless `**` leaves that open.
    max_depth: Option<usize>,
    /// Whether the glob ends in a `/`.
    only_folders: bool,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, Error> {
        let (only_folders, text) = (text.ends_with('/'), text.trim_end_matches('/'));
        let any_depth = !text.contains('/');
        let text = text.trim_start_matches("./").trim_start_matches('/');
        let invalid = |error| Error::new("SEARCH_INVALID_PATTERN", format!("{error}; escape a literal with \\"));
        let build = |text: &str| GlobBuilder::new(text).literal_separator(true).empty_alternates(true).build();
        // Web frameworks name folders like `[id]`, so brackets count both as a class and as themselves.
        let with_brackets = build(&escape_brackets(text)).map_err(invalid)?;
        let literal = &text[..text.find(['*', '?', '[', '{', '\\']).unwrap_or(text.len())];
        Ok(Self {
            glob: GlobSet::new(build(text).into_iter().chain(text.contains('[').then_some(with_brackets)))
                .map_err(invalid)?,
            any_depth,
            start: literal.rsplit_once('/').map_or("", |(folders, _)| folders).into(),
            max_depth: (!any_depth && !text.contains("**")).then(|| text.split('/').count()),
            only_folders,
        })
    }

    pub fn matches(&self, relative: &Path, is_folder: bool) -> bool {
        (is_folder || !self.only_folders)
            && self.glob.is_match(relative.file_name().filter(|_| self.any_depth).unwrap_or(relative.as_os_str()))
    }

    pub fn may_match_beneath(&self, folder: &Path) -> bool {
        (folder.starts_with(&self.start) || self.start.starts_with(folder))
            && self.max_depth.is_none_or(|depth| folder.iter().count() < depth)
    }
}

fn escape_brackets(text: &str) -> String {
    text.replace(r"\[", "[").replace(r"\]", "]").replace('[', r"\[").replace(']', r"\]")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slash_ties_a_glob_to_the_root() {
        for (glob, path, matches) in [
            ("*.rs", "a/b/c.rs", true),
            ("*.rs", ".hidden.rs", true),
            ("*.{js,ts}", "a/b.ts", true),
            ("a*", "ab/c", false),
            ("src/*.rs", "src/a.rs", true),
            ("src/*.rs", "src/a/b.rs", false),
            ("src/*.rs", "x/src/a.rs", false),
            ("./*.rs", "a.rs", true),
            ("/*.rs", "a/b.rs", false),
            ("**/*.rs", "a.rs", true),
            ("src/**", "src/a/b", true),
            ("{a,b/c}/*", "b/c/d", true),
            (r"app/\[id\]/*", "app/[id]/page", true),
            ("app/[id]/*", "app/[id]/page", true),
            ("**/[user-id]/[[...all]].ts", "a/[user-id]/[[...all]].ts", true),
            ("[ab].rs", "b.rs", true),
            ("*/", "a", false),
        ] {
            let (pattern, path) = (Pattern::new(glob).unwrap(), Path::new(path));
            assert_eq!(pattern.matches(path, false), matches, "{glob} {path:?}");
            assert!(!matches || path.ancestors().skip(1).all(|folder| pattern.may_match_beneath(folder)), "{glob}");
        }
    }

    #[test]
    fn folders_that_can_hold_no_match_are_left_out() {
        for (glob, folder) in [("src/**/*.rs", "node_modules"), ("src/*.rs", "src/deep"), ("./*", "src")] {
            assert!(!Pattern::new(glob).unwrap().may_match_beneath(Path::new(folder)), "{glob}");
        }
    }
}
