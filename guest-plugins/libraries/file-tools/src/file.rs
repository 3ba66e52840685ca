//! The checks and notifications that all of the file tools share.

use dsh_sdk::fs::{self, Observation, Seen};
use dsh_sdk::prelude::*;
use dsh_sdk::tools::Call;
use serde_json::json;

pub fn locate(call: &Call, file_path: &str) -> Result<String> {
    if file_path.trim().is_empty() {
        return Err(Error::new("INVALID_ARGS", "file_path is empty; give the path of a file"));
    }
    call.absolute(file_path)
}

pub fn check_text(path: &str, bytes: &[u8]) -> Result<()> {
    match memchr::memchr(0, bytes) {
        Some(_) => Err(Error::new(
            "FS_NOT_TEXT",
            format!(
                "{path} has NUL bytes, so it is not text that this tool can read; use a command to inspect or convert it"
            ),
        )),
        None => Ok(()),
    }
}

/// Tells policies which version of the file at the resolved `path` the agent has seen. A `version` of `None` means that
/// the file is missing.
pub async fn observe(cx: &Context, call: &Call, path: &str, version: Option<String>, seen: Seen) -> Result<()> {
    fs::observed::dispatch(cx, None, || Observation {
        agent: call.agent.clone(),
        path: path.into(),
        version,
        extra: Some(json!({"seen": seen}).to_string()),
    })
    .await
}
