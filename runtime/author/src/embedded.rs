//! The files inside the binary, and writing them out.

use anyhow::{Context, Result};
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

static FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// The name within `folder`, and the text, of each file beneath it.
pub fn files(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().filter_map(move |(name, text)| Some((name.strip_prefix(folder)?.strip_prefix('/')?, *text)))
}

pub fn unpack(folder: &str, into: &Path) -> Result<()> {
    files(folder).try_for_each(|(name, text)| refresh(&into.join(name), text))
}

/// Leaves a file that is right alone, so that build tools see no change.
pub fn refresh(path: &Path, text: &str) -> Result<()> {
    if fs::read(path).is_ok_and(|present| present == text.as_bytes()) { Ok(()) } else { write(path, text.as_bytes()) }
}

/// Whole or not at all, since a running dsh may be watching.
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
