//! The files that are embedded in the binary, and functions that write them out.

use anyhow::{Context, Result};
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

static FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// Lists the embedded files beneath `folder`, each as its relative name and its text.
pub fn files(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().filter_map(move |(name, text)| Some((name.strip_prefix(folder)?.strip_prefix('/')?, *text)))
}

pub fn unpack(folder: &str, into: &Path) -> Result<()> {
    files(folder).try_for_each(|(name, text)| refresh(&into.join(name), text))
}

/// Writes the file only if its content differs, so that build tools see no needless change.
pub fn refresh(path: &Path, text: &str) -> Result<()> {
    if fs::read(path).is_ok_and(|present| present == text.as_bytes()) { Ok(()) } else { write(path, text.as_bytes()) }
}

/// Writes the file atomically, because a running dsh may be watching it.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().context("a file lies in a folder")?;
    let write = || -> std::io::Result<()> {
        fs::create_dir_all(folder)?;
        let mut staged = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
        staged.write_all(bytes)?;
        Ok(staged.persist(path).map(drop)?)
    };
    write().with_context(|| format!("can't write {}", path.display()))
}
