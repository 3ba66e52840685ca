use crate::change::Change;
use crate::{Config, diff};
use dsh_sdk::fs::{fs, write_intent};
use dsh_sdk::host::file_types::Precondition;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::Escalate;
use dsh_sdk::tools::{Call, Output};
use serde_json::Value;

pub const DESCRIPTION: &str = "Create a file, or replace all of one that you have read. Makes missing folders.";

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Absolute, or relative to the working folder.
    file_path: String,
    /// The whole text.
    content: String,
    #[serde(flatten)]
    escalate: Escalate,
}

#[derive(Serialize, JsonSchema)]
pub struct WriteOutput {
    path: String,
    operation: Operation,
    /// Null for a new, large or binary file.
    before: Option<String>,
    after: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Operation {
    Create,
    Update,
}

impl Output for WriteOutput {
    fn render(&self) -> String {
        match self.operation {
            Operation::Create => format!("Created {}.", self.path),
            Operation::Update => format!("Replaced {}.", self.path),
        }
    }

    fn meta(&self) -> Option<Value> {
        let before = match self.operation {
            Operation::Create => "",
            Operation::Update => self.before.as_ref()?,
        };
        Some(diff::meta(&self.path, before.as_bytes(), self.after.as_bytes()))
    }
}

pub async fn run(cx: &Context, call: &Call, arguments: Arguments) -> Result<WriteOutput> {
    write_file(cx, call, arguments, None).await
}

/// Writes the file. If `required` is given, it replaces the precondition that the policies chose.
pub async fn write_file(
    cx: &Context,
    call: &Call,
    arguments: Arguments,
    required: Option<Precondition>,
) -> Result<WriteOutput> {
    let Arguments { file_path, content, escalate } = arguments;
    let change = Change::begin(cx, call, &file_path, &escalate, |path| format!("write {path}\n{content}")).await?;
    let expect = write_intent::dispatch(&change.cx, None, change.intent(), async |_, _| Ok(Precondition::Any)).await?;
    let expect = required.unwrap_or(expect);
    let (operation, before) = match expect {
        Precondition::Absent => (Operation::Create, None),
        _ => read_previous(&change).await,
    };
    change.commit(content.as_bytes(), expect).await?;
    Ok(WriteOutput { path: change.path, operation, before, after: content })
}

/// Reads the current content, only to describe the change. Errors are ignored, because the write itself reports
/// whatever prevents it.
async fn read_previous(change: &Change<'_>) -> (Operation, Option<String>) {
    let max_bytes = Config::get().diff_basis_max_bytes.get() as u64;
    match fs::read(&change.cx, change.path.clone(), 0, max_bytes).await {
        Err(error) if error.is("FS_NOT_FOUND") => (Operation::Create, None),
        Ok(part) if part.info.size <= max_bytes => {
            let text = Some(part.bytes.to_vec()).filter(|bytes| !bytes.contains(&0));
            (Operation::Update, text.map(|bytes| String::from_utf8_lossy(&bytes).into()))
        }
        _ => (Operation::Update, None),
    }
}
