//! The file that holds one row for each MCP server. Users may edit it too, so a change keeps their comments.

use crate::invalid;
use dsh_sdk::host::storage::{self, File, OpenMode};
use dsh_sdk::host::yaml;
use dsh_sdk::prelude::*;
use serde_json::Value;

const HEADING: &str = "# The MCP servers. Change them with `dsh mcp`, or edit this file.\n";
/// Files that start with this line get the current heading, since the line is not true.
const OUTDATED_HEADING: &str = "# The rows of `dsh mcp`, which rewrites this file and keeps no comments.\n";

pub struct ServerFile<'a> {
    path: &'a str,
    text: String,
    rows: Vec<Value>,
}

impl<'a> ServerFile<'a> {
    /// A missing file has no rows.
    pub async fn read(path: &'a str) -> Result<Self> {
        let bytes = match File::open(path.into(), OpenMode::Read).await {
            Err(error) if error.is("FS_NOT_FOUND") => HEADING.into(),
            opened => opened?.read(0, u64::MAX).await?,
        };
        let text =
            String::from_utf8(bytes).map_err(|_| invalid(format!("{path} is not valid text; save it as UTF-8")))?;
        let rows: Option<Vec<Value>> = serde_json::from_str(&yaml::parse_unevaluated(&text, path)?)
            .map_err(|_| invalid(format!("{path} must be a list of rows (each item starts with \"- \")")))?;
        Ok(Self { path, text, rows: rows.unwrap_or_default() })
    }

    /// Reads the file, lets `edit` change it, and replaces it if `edit` succeeds.
    pub async fn change<T>(path: &'a str, edit: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        // The temporary file is also the lock, so that neither of two concurrent changes is lost.
        let temp_path = format!("{path}.new");
        let temp = File::open(temp_path.clone(), OpenMode::Create).await;
        let temp =
            temp.map_err(|error| invalid(format!("{error}; unless another `dsh mcp` is running, remove {temp_path}")))?;
        let write = async {
            let mut file = Self::read(path).await?;
            let output = edit(&mut file)?;
            let text = file.text.strip_prefix(OUTDATED_HEADING).map(|rest| format!("{HEADING}{rest}"));
            temp.append(text.unwrap_or(file.text).into()).await?;
            temp.sync().await?;
            storage::rename(temp_path.clone(), path.into(), true).await.map(|()| output)
        };
        let written = write.await;
        if written.is_err() {
            storage::remove(temp_path).await?;
        }
        written
    }

    pub fn rows(&self) -> &[Value] {
        &self.rows
    }

    /// Returns the index of the row of the server `name`.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.rows.iter().position(|row| row["id"] == name)
    }

    pub fn index_of(&self, name: &str) -> Result<usize> {
        self.find(name).ok_or_else(|| invalid(format!("there is no MCP server {name:?}; `dsh mcp list` shows them")))
    }

    /// Sets a value in the text of the row `name`.
    pub fn set(&mut self, name: &str, field: &[&str], value: &Value) -> Result<()> {
        let steps = [self.index_of(name)?.to_string()].into_iter().chain(field.iter().map(|step| step.to_string()));
        self.text = yaml::set(&self.text, self.path, &Vec::from_iter(steps), &value.to_string())?;
        Ok(())
    }

    pub fn push(&mut self, row: Value) -> Result<()> {
        self.text = yaml::append(&self.text, self.path, &[], &row.to_string())?;
        self.rows.push(row);
        Ok(())
    }

    pub fn remove(&mut self, index: usize) -> Result<Value> {
        self.text = match self.rows.len() {
            // The last row leaves no `[]` behind, so that the user can add a row by adding lines.
            1 => yaml::set(&self.text, self.path, &[], "null")?,
            _ => yaml::remove(&self.text, self.path, &[index.to_string()])?,
        };
        Ok(self.rows.remove(index))
    }
}
