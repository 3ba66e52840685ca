//! The log files that deepseek-harness writes from its format 1 on, such as `session.v4.jsonl.zstd`. They are only read.

use crate::contents::{self, MAX_LOG_BYTES};
use crate::{Compression, import};
use dsh_sdk::host::zstd::{self, FramesEnd};
use dsh_sdk::{Error, Result};

const LATEST_KNOWN: u32 = 4;

/// Later versions sort last.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ForeignFile {
    pub version: u32,
    pub name: String,
}

impl ForeignFile {
    pub fn named(name: &str) -> Option<Self> {
        let version = name.strip_prefix("session.v")?.trim_end_matches(".zstd").strip_suffix(".jsonl")?.parse().ok()?;
        Some(Self { version, name: name.into() })
    }

    pub fn compression(&self) -> Compression {
        if self.name.ends_with(".zstd") { Compression::Zstd } else { Compression::None }
    }

    pub fn check_version(&self) -> Result<()> {
        if self.version <= LATEST_KNOWN {
            return Ok(());
        }
        let cause = format!("it has format {} of deepseek-harness, and dsh reads up to {LATEST_KNOWN}", self.version);
        Err(Error::new("UNSUPPORTED_LOG", format!("{cause}; open it there, or update dsh")))
    }

    /// The whole file as the text of one of our logs. A last line that is still being written is left out.
    pub fn convert(&self, bytes: Vec<u8>) -> Result<String> {
        let mut text = match self.compression() {
            Compression::None => bytes,
            Compression::Zstd => {
                match zstd::decompress(&bytes, MAX_LOG_BYTES + 1).map_err(|_| contents::too_large())? {
                    frames if frames.content.len() as u64 > MAX_LOG_BYTES => return Err(contents::too_large()),
                    frames if frames.end == FramesEnd::Corrupt => return Err(damaged()),
                    frames => [frames.content, frames.partial].concat(),
                }
            }
        };
        text.truncate(text.iter().rposition(|byte| *byte == b'\n').unwrap_or(0));
        import::log(str::from_utf8(&text).map_err(|_| damaged())?)
    }
}

fn damaged() -> Error {
    Error::new("CORRUPT_LOG", "it is damaged; restore the file")
}
