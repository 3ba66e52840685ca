//! Reads the input that the command line refers to: stdin and the file of the output schema.

use crate::options::Options;
use dsh_sdk::host::console::{self, Channel};
use dsh_sdk::host::launch;
use dsh_sdk::prelude::*;
use dsh_sdk::warn;
use serde_json::Value;

const MAX_STDIN_BYTES: u64 = 8 << 20;

pub struct Input {
    pub task: String,
    pub attachment: Option<String>,
    pub schema: Option<String>,
}

impl Input {
    pub async fn read(cx: &Context, options: &Options) -> Result<Self, String> {
        let schema = match &options.output_schema {
            Some(source) => Some(read_schema(source).await.map_err(|why| format!("--output-schema: {why}"))?),
            None => None,
        };
        let (task, attachment) = match &options.task {
            Some(task) if options.stdin => (task.clone(), Some(read_stdin(cx).await?)),
            Some(task) => (task.clone(), None),
            // A terminal is read only on request, since waiting for it would look like a hang.
            None if options.stdin || !console::is_terminal(Channel::Stdin) => (read_stdin(cx).await?, None),
            None => Default::default(),
        };
        if task.trim().is_empty() {
            return Err("there is no task; give one as an argument or on stdin".into());
        }
        if attachment.as_deref() == Some("") {
            warn!("stdin is empty");
        }
        Ok(Self { task, attachment, schema })
    }
}

async fn read_stdin(cx: &Context) -> Result<String, String> {
    let piped = console::read_stdin(cx, MAX_STDIN_BYTES).await;
    let piped = piped.map_err(|error| format!("{error}; put long input in a file, and name that in the task"))?;
    Ok(piped.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim_end().into())
}

/// `source` is a file, or the schema itself.
async fn read_schema(source: &str) -> Result<String, String> {
    let (name, text) = match source.trim_start().starts_with('{') {
        true => ("the schema", source.into()),
        false => (source, launch::read_named(source.into()).await.map_err(|error| error.message)?),
    };
    match serde_json::from_str::<Value>(&text) {
        Ok(schema) => Ok(schema.to_string()),
        Err(_) if text.trim().is_empty() => Err(format!("{name} is empty")),
        Err(error) => Err(format!("{name} is not JSON: {error}")),
    }
}
