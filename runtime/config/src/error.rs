//! The crate's one error type.

use std::fmt;

use crate::Position;

/// A result whose error is meant for the person who wrote the configuration.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Says what is wrong and how to fix it. Displays as `file:line: row "id": message`, without the parts that don't
/// apply.
#[derive(Clone, Debug)]
pub struct Error {
    position: Option<Position>,
    /// The id is empty if the error was found while a row was read, but is not about that row.
    row: Option<String>,
    message: String,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { position: None, row: None, message: message.into() }
    }

    pub(crate) fn at(position: &Position, message: impl Into<String>) -> Self {
        Self { position: Some(position.clone()), ..Self::new(message) }
    }

    /// The file or bundle that is at fault, if one is.
    pub fn file(&self) -> Option<&str> {
        self.position.as_ref().map(Position::file)
    }

    /// Names the row, unless a row nested in it has been named already.
    pub(crate) fn in_row(mut self, id: &str) -> Self {
        self.row.get_or_insert_with(|| id.to_owned());
        self
    }

    /// Keeps a later `in_row` from naming a row.
    pub(crate) fn without_row(self) -> Self {
        self.in_row("")
    }

    /// Formats the error as a warning: `[file] line 3: row "id": message`.
    pub(crate) fn into_warning(mut self) -> String {
        match self.position.take() {
            Some(position) => match position.line() {
                Some(line) => format!("[{}] line {line}: {self}", position.file()),
                None => format!("[{}] {self}", position.file()),
            },
            None => self.to_string(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(position) = &self.position {
            write!(f, "{position}: ")?;
        }
        if let Some(row) = self.row.as_ref().filter(|row| !row.is_empty()) {
            write!(f, "row {row:?}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
