//! Changes to the credentials file.

use anyhow::{Context, Result, bail, ensure};
use dsh_config::{Credentials, Environment};
use serde_json::Value;
use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

pub const MAX_KEY_BYTES: usize = 16 << 10;

/// Extracts the key from what a person typed or pasted.
pub fn parse_key(typed: &[u8]) -> Result<&str> {
    ensure!(typed.len() <= MAX_KEY_BYTES, "that is over 16 KiB, too long for a key; nothing was stored");
    match str::from_utf8(typed).map(|text| text.trim_start_matches('\u{feff}').trim()) {
        Ok("") => bail!("no key was given; type it at the prompt, or pipe it in"),
        Ok(key) if key.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(key),
        _ => bail!("a key is one line of ASCII without spaces, and that is not; nothing was stored"),
    }
}

/// Stores a key, or removes it if `key` is `None`. Returns false if there was nothing to remove.
pub fn change(environment: &Environment, name: &str, key: Option<&str>) -> Result<bool> {
    rewrite(environment, || Credentials::edited(environment, name, key))
}

/// Like [`change`], for the record of a login.
pub(crate) fn change_grant(environment: &Environment, key: &str, payload: Option<Value>) -> Result<bool> {
    rewrite(environment, || Credentials::with_grant(environment, key, payload))
}

/// Makes the home if it is missing, for the user alone.
pub fn private_home(environment: &Environment) -> io::Result<&Path> {
    DirBuilder::new().recursive(true).mode(0o700).create(environment.home()).map(|()| environment.home())
}

fn rewrite(environment: &Environment, edited: impl FnOnce() -> dsh_config::Result<Option<String>>) -> Result<bool> {
    let path = Credentials::path(environment);
    let failed = || format!("can't write {}", path.display());
    let home = private_home(environment).and_then(File::open).with_context(failed)?;
    // The lock keeps two concurrent changes from overwriting each other.
    home.lock().with_context(failed)?;
    let Some(text) = edited()? else { return Ok(false) };
    // The path is resolved so that a link, such as one into a folder of dotfiles, stays a link.
    replace(&path.canonicalize().unwrap_or(path.clone()), &text).with_context(failed).map(|()| true)
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    // The temp file has the mode 0600 from the start.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}
