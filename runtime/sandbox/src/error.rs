//! Why a program did not start, or was lost. A program that ran and failed is an [`Exit`](crate::Exit) instead.

use std::fmt::Display;
use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the command is invalid: {0}")]
    Invalid(&'static str),
    /// The program is missing, hidden or not executable.
    #[error("cannot run `{program}`: {cause}")]
    Program { program: String, cause: io::Error },
    /// The working directory is missing, hidden or not a directory.
    #[error("cannot use {} as the working directory: {cause}", path.display())]
    Cwd { path: PathBuf, cause: io::Error },
    /// Nothing on this machine can confine a command, so none is run.
    #[error("no command sandbox is available, so the command was not run: {0}")]
    Unavailable(String),
    /// The sandbox itself failed.
    #[error("the command sandbox failed: {0}")]
    Broken(String),
    #[error("the command sandbox has shut down")]
    ShutDown,
}

impl Error {
    pub(crate) fn broken(cause: impl Display) -> Self {
        Self::Broken(cause.to_string())
    }
}

/// Adds the name of the failed step to an error, since a bare `Operation not permitted` does not say what went wrong.
pub(crate) trait Context<T> {
    fn context(self, step: impl Display) -> io::Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn context(self, step: impl Display) -> io::Result<T> {
        self.map_err(|error| {
            let error = error.into();
            io::Error::new(error.kind(), format!("{step}: {error}"))
        })
    }
}
