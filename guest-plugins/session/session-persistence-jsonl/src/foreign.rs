//! The log files that deepseek-harness writes from its format 1 on, such as `session.v4.jsonl.zstd`. They are only read.

use crate::Compression;
use crate::contents::{self, MAX_LOG_BYTES};
use dsh_sdk::host::file_types::DirEntry;
use dsh_sdk::host::zstd::{self, FramesEnd};
use dsh_sdk::{Error, Result};
use serde_json::{Map, Value};

const LATEST_KNOWN: u32 = 4;

/// Later versions sort last.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ForeignFile {
    pub version: u32,
    pub name: String,
}

impl ForeignFile {
    /// The other program keeps the earlier versions of a log, so only the latest in a folder counts.
    pub fn latest_of(entries: &[DirEntry]) -> Option<Self> {
        entries.iter().filter_map(|entry| Self::named(&entry.name)).max()
    }

    fn named(name: &str) -> Option<Self> {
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

    /// The lines after the header. A last line that is still being written is left out.
    pub fn lines(&self, bytes: Vec<u8>) -> Result<String> {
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
        let text = str::from_utf8(&text).map_err(|_| damaged())?;
        Ok(text.split_once('\n').map_or("", |(_, lines)| lines).into())
    }
}

/// A header line in version 0. From format 2 on, only the events tell the length of a seed.
pub fn header(line: &str) -> Result<String> {
    let mut header: Map<String, Value> = serde_json::from_str(line).map_err(|_| damaged())?;
    header.insert("version".into(), 0.into());
    header.shift_remove("isSeeded");
    if let Some(preset) = header.get_mut("agentPreset").filter(|preset| *preset == "ptc") {
        *preset = "code".into();
    }
    Ok(Value::from(header).to_string())
}

fn damaged() -> Error {
    Error::new("CORRUPT_LOG", "it is damaged; restore the file")
}
