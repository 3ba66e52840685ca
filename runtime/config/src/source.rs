//! Where a piece of configuration was written.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A file or a built-in bundle.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Source {
    pub name: String,
    /// The folder that relative paths and `baseUrl` start from.
    pub dir: PathBuf,
    /// Whether the source holds secrets, so that messages must not repeat its text.
    pub secret: bool,
}

impl Source {
    pub fn file(path: &Path) -> Self {
        Self { name: path.display().to_string(), dir: path.parent().unwrap_or(path).to_owned(), secret: false }
    }

    pub fn bundle(name: &str, dir: &Path) -> Self {
        Self { name: name.to_owned(), dir: dir.to_owned(), secret: false }
    }

    pub fn whole(self) -> Position {
        Position { source: Arc::new(self), line: None }
    }

    /// Quotes a key or tag for a message. A typo can put a secret in a key's place, so a secret source shows only text
    /// that looks like a name.
    pub fn quote(&self, text: &str) -> String {
        let reads_as_name = text.len() <= 30 && text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
        if self.secret && !reads_as_name { "(not shown)".to_owned() } else { format!("{text:?}") }
    }
}

/// A line of a file or of a built-in bundle. Displays as `file:line`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    pub(crate) source: Arc<Source>,
    line: Option<usize>,
}

impl Position {
    /// The file's path, or the name of a built-in bundle.
    pub fn file(&self) -> &str {
        &self.source.name
    }

    /// The line, counted from 1. Absent when the file as a whole is meant.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    pub(crate) fn on_line(&self, line: usize) -> Self {
        Self { source: Arc::clone(&self.source), line: Some(line) }
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.source.dir
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.file()),
            None => f.write_str(self.file()),
        }
    }
}
