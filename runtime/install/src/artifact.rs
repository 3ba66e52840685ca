//! A plugin or a bundle as bytes, and their digest.

use anyhow::{Result, ensure};
use std::path::Path;

pub const MAX_MEGABYTES: usize = 128;

pub struct Artifact {
    pub bytes: Vec<u8>,
    /// The digest is `sha256:` and hex digits, as in registries.
    pub digest: String,
}

pub fn digest(bytes: &[u8]) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, bytes);
    hash.as_ref().iter().fold("sha256:".into(), |text, byte| format!("{text}{byte:02x}"))
}

pub fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

pub fn check_digest(found: &str, expected: &str) -> Result<()> {
    ensure!(
        found.eq_ignore_ascii_case(expected),
        "its digest is {found}, not {expected}; it was changed or damaged, so check where it comes from"
    );
    Ok(())
}

/// An installed component's file is named after its digest. This checks, at each load, that the content still matches.
pub fn check_pin(path: &Path, bytes: &[u8]) -> Result<(), String> {
    let named = path.file_stem().unwrap_or_default().to_string_lossy().replacen('-', ":", 1);
    if is_digest(&named) && !named.eq_ignore_ascii_case(&digest(bytes)) {
        return Err(format!(
            "{} does not have the digest that it was installed with; run `dsh plugin sync`",
            path.display()
        ));
    }
    Ok(())
}

impl Artifact {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { digest: digest(&bytes), bytes }
    }

    /// A bundle is a gzipped tar.
    pub fn is_bundle(&self) -> bool {
        self.bytes.starts_with(b"\x1f\x8b")
    }
}
