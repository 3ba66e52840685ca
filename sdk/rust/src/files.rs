//! Whole files, within the row's `fs` grant. Paths are absolute. [`host::files`](crate::host::files) has the rest.

use crate::host::entries;
use crate::host::files::{self, Precondition};
use crate::{Blob, Context, Result};

pub async fn read(cx: &Context, path: &str) -> Result<Vec<u8>> {
    Ok(files::read(cx, path.into(), 0, u64::MAX).await?.bytes.to_vec())
}

/// Reads a file as UTF-8, replacing invalid bytes.
pub async fn read_text(cx: &Context, path: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&read(cx, path).await?).into())
}

/// Replaces the content, making parent folders.
pub async fn write(cx: &Context, path: &str, content: impl AsRef<[u8]>) -> Result<()> {
    files::write(cx, path.into(), &Blob::new(content.as_ref()), Precondition::Any).await.map(drop)
}

/// Removes a file, a link or an empty folder.
pub async fn remove(cx: &Context, path: &str) -> Result<()> {
    entries::remove(cx, path.into()).await
}

/// Moves an entry atomically, in place of what is at `target`.
pub async fn rename(cx: &Context, source: &str, target: &str) -> Result<()> {
    entries::rename(cx, source.into(), target.into()).await
}

/// Resolves `path` against `folder` if it is relative.
pub fn absolute(folder: &str, path: &str) -> String {
    if path.starts_with('/') { path.into() } else { format!("{folder}/{path}") }
}
