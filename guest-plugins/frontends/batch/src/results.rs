//! The results file, with one line for each task. Each shard has its own file, so that shards can share a folder.

use dsh_agent_control::meter::Tokens;
use dsh_sdk::host::storage::{self, File, OpenMode};
use dsh_sdk::prelude::*;
use dsh_sdk::surface::Batch;
use serde_json::Value;
use std::collections::BTreeMap;

pub const COMPLETED: &str = "completed";

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub id: String,
    pub reason: String,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Value>,
    /// The path of the diff, relative to the results folder.
    pub diff: Option<String>,
    pub session_id: Option<String>,
    pub steps: u64,
    pub usage: Tokens,
    pub duration_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meta: Option<Value>,
    /// What the model's server last said, if the task ended because it was down.
    #[serde(skip)]
    pub outage: Option<String>,
}

pub struct Results {
    pub path: String,
    file: File,
}

impl Results {
    /// Opens this shard's file. Also returns whether each finished task completed, however the earlier runs were
    /// sharded.
    pub async fn open(Batch { out, shard, shards, .. }: &Batch) -> Result<(Self, BTreeMap<String, bool>)> {
        let own = if *shards == 1 { "results.jsonl".into() } else { format!("results-{shard}-of-{shards}.jsonl") };
        let path = format!("{out}/{own}");
        let file = match File::open(path.clone(), OpenMode::Append).await {
            Err(error) if error.is("FS_NOT_FOUND") => File::open(path.clone(), OpenMode::Create).await,
            opened => opened,
        };
        let file = file.map_err(|error| match error.code.as_str() {
            "STORAGE_LOCKED" | "FS_ALREADY_EXISTS" => {
                Error::new(&error.code, format!("another dsh batch is writing {path}"))
            }
            _ => error,
        })?;
        let mut finished = BTreeMap::new();
        let names = storage::list_dir(out.clone()).await?.into_iter().map(|entry| entry.name);
        for name in names.filter(|name| name.starts_with("results") && name.ends_with(".jsonl")) {
            let other = File::open(format!("{out}/{name}"), OpenMode::Read).await?;
            let bytes = other.read(0, other.size()?).await?;
            let valid_len =
                read(&bytes, &mut finished).map_err(|why| Error::new("CORRUPT", format!("{out}/{name}: {why}")))?;
            if name == own {
                file.truncate(valid_len as u64).await?;
                file.append(Vec::from_iter(bytes[..valid_len].last().filter(|end| **end != b'\n').map(|_| b'\n')))
                    .await?;
            }
        }
        Ok((Self { path, file }, finished))
    }

    /// Appends a result, and returns whether the task completed.
    pub async fn add(&self, outcome: &Outcome) -> Result<bool> {
        self.file.append((serde_json::to_string(outcome)? + "\n").into()).await?;
        self.file.sync().await.map(|()| outcome.reason == COMPLETED)
    }
}

/// Returns how many bytes are valid. A killed run may have left the last line incomplete.
fn read(bytes: &[u8], finished: &mut BTreeMap<String, bool>) -> Result<usize, String> {
    #[derive(Deserialize)]
    struct Line {
        id: String,
        reason: String,
    }
    for (number, line) in (1..).zip(bytes.split_inclusive(|byte| *byte == b'\n')) {
        match serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)) {
            Ok(Line { id, reason }) => _ = finished.insert(id, reason == COMPLETED),
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(_) if !line.ends_with(b"\n") => return Ok(bytes.len() - line.len()),
            Err(_) => {
                return Err(format!("line {number} is not a result; mend it, or remove it to run its task again"));
            }
        }
    }
    Ok(bytes.len())
}
