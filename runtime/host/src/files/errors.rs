//! Turns I/O errors into the codes of `file-types`, with messages that name the path.

use super::Error;
use std::io::{self, ErrorKind};
use std::path::Path;

pub fn from_io(error: &io::Error, path: &Path) -> Error {
    let path = path.display();
    let (code, message) = match error.kind() {
        ErrorKind::NotFound => ("FS_NOT_FOUND", format!("{path} does not exist")),
        ErrorKind::AlreadyExists => ("FS_ALREADY_EXISTS", format!("{path} exists already")),
        ErrorKind::DirectoryNotEmpty => ("FS_NOT_EMPTY", format!("{path} is not empty")),
        ErrorKind::NotADirectory => ("FS_NOT_DIRECTORY", format!("{path} needs a folder where there is a file")),
        ErrorKind::IsADirectory => ("FS_NOT_REGULAR_FILE", format!("{path} is a folder; name a file in it")),
        ErrorKind::NotSeekable => {
            ("FS_NOT_REGULAR_FILE", format!("{path} is a pipe, socket or device, not a regular file"))
        }
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            ("FS_PERMISSION_DENIED", format!("{path}: {error}"))
        }
        ErrorKind::InvalidInput => ("INVALID", format!("{path}: {error}")),
        _ => ("FS_IO_ERROR", format!("{path}: {error}")),
    };
    Error::new(code, message)
}

pub trait WithPath<T> {
    /// Names `path` in the error.
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> WithPath<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|error| from_io(&error, path))
    }
}
