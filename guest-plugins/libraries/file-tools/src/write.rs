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
pub struct Written {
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

impl Output for Written {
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

pub async fn run(cx: &Context, call: &Call, arguments: Arguments) -> Result<Written> {
    put(cx, call, arguments, None).await
}

/// `demand` takes the place of what the policies would have hold.
pub async fn put(cx: &Context, call: &Call, arguments: Arguments, demand: Option<Precondition>) -> Result<Written> {
    let Arguments { file_path, content, escalate } = arguments;
    let change = Change::begin(cx, call, &file_path, &escalate, |path| format!("write {path}\n{content}")).await?;
    let expect = write_intent::dispatch(&change.cx, None, change.intent(), async |_, _| Ok(Precondition::Any)).await?;
    let expect = demand.unwrap_or(expect);
    let (operation, before) = match expect {
        Precondition::Absent => (Operation::Create, None),
        _ => look_at(&change).await,
    };
    change.commit(content.as_bytes(), expect).await?;
    Ok(Written { path: change.path, operation, before, after: content })
}

/// Only for the report: whatever stands in the way of the write is for the write to say.
async fn look_at(change: &Change<'_>) -> (Operation, Option<String>) {
    let most = Config::get().diff_basis_max_bytes.get() as u64;
    match fs::read(&change.cx, change.path.clone(), 0, most).await {
        Err(error) if error.is("FS_NOT_FOUND") => (Operation::Create, None),
        Ok(part) if part.info.size <= most => {
            let text = Some(part.bytes.to_vec()).filter(|bytes| !bytes.contains(&0));
            (Operation::Update, text.map(|bytes| String::from_utf8_lossy(&bytes).into()))
        }
        _ => (Operation::Update, None),
    }
}
