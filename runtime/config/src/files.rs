//! Reads text files up to a size limit, and resolves paths.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

use crate::source::Source;
use crate::{Error, Result};

pub(crate) const MAX_FILE_MIB: u64 = 1;
pub(crate) const MAX_FILE_BYTES: u64 = MAX_FILE_MIB << 20;

/// The text of a file, or `None` if there is no such file. Pipes work, as in `--patch <(...)`.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    match read(path)? {
        Some(Decoded { is_lossy: true, .. }) => Err(error(path, "this file is not valid text; save it as UTF-8")),
        decoded => Ok(decoded.map(|decoded| decoded.text)),
    }
}

/// Like [`read_text`], for a file that may be meant for another program: bad bytes are replaced, and a pipe, which
/// could block for ever, is refused.
pub fn read_text_lossy(path: &Path) -> Result<Option<String>> {
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return Err(error(path, "this is not a regular file"));
    }
    Ok(read(path)?.map(|decoded| decoded.text))
}

struct Decoded {
    text: String,
    is_lossy: bool,
}

fn read(path: &Path) -> Result<Option<Decoded>> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Err(cause) if is_absent(&cause) => Ok(None),
        Err(cause) => Err(error(path, format!("cannot read this file: {cause}"))),
        Ok(length) if length as u64 > MAX_FILE_BYTES => {
            Err(error(path, format!("this file is larger than the limit of {MAX_FILE_MIB} MiB")))
        }
        Ok(_) => {
            let (text, _, is_lossy) = encoding_rs::UTF_8.decode(&bytes);
            Ok(Some(Decoded { text: text.into_owned(), is_lossy }))
        }
    }
}

fn is_absent(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// An error about a file as a whole.
pub(crate) fn error(path: &Path, message: impl Into<String>) -> Error {
    Error::at(&Source::file(path).whole(), message)
}

/// Resolves `path` against `base`, and removes its `.` and `..` parts. Links are not followed.
pub(crate) fn resolve(base: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in base.join(path).components() {
        match (component, resolved.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => {
                resolved.pop();
            }
            _ => resolved.push(component),
        }
    }
    resolved
}

/// Returns the canonical path, so that two paths to one file compare equal. A path that does not exist stays as it is.
pub(crate) fn canonical(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}
