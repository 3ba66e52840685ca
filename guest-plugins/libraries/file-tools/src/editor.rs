//! `str_replace_editor`, which offers the other file tools in the form that many models were trained on.

use crate::{Config, edit, file, read, write};
use dsh_sdk::fs::fs;
use dsh_sdk::host::file_types::{FileKind, Precondition};
use dsh_sdk::prelude::*;
use dsh_sdk::text;
use dsh_sdk::tools::{Call, Output};
use serde_json::{Value, from_value, json};

pub const DESCRIPTION: &str = "View a file or folder, create a file, replace text that occurs exactly once, or \
    insert lines. View a file before you change it, and again after anything else has changed it. create fails \
    if the file exists. Line numbers in a view are not part of the text.";

const FOLDER_DEPTH: usize = 2;
const SKIPPED_NAMES: [&str; 2] = ["node_modules", "__pycache__"];

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Command {
    View,
    Create,
    StrReplace,
    Insert,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    command: Command,
    path: String,
    file_text: Option<String>,
    old_str: Option<String>,
    new_str: Option<String>,
    /// new_str goes after this line; 0 is the top.
    insert_line: Option<usize>,
    /// First and last line, from 1; -1 is the end.
    view_range: Option<Vec<i64>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub struct EditorOutput {
    text: String,
    #[serde(skip)]
    diff: Option<Value>,
}

impl Output for EditorOutput {
    fn render(&self) -> String {
        self.text.clone()
    }

    fn meta(&self) -> Option<Value> {
        self.diff.clone()
    }
}

impl EditorOutput {
    fn from_output(output: impl Output) -> Self {
        Self { text: output.render(), diff: output.meta() }
    }
}

pub async fn run(cx: &Context, call: &Call, arguments: Arguments) -> Result<EditorOutput> {
    let Arguments { command, path, file_text, old_str, new_str, insert_line, view_range } = arguments;
    let missing = |name: &str| Error::new("INVALID_ARGS", format!("this command needs `{name}`"));
    let path = file::locate(call, &path)?;
    match command {
        Command::View => Ok(EditorOutput { text: view(cx, call, path, view_range).await?, diff: None }),
        Command::Create => {
            let arguments =
                from_value(json!({"file_path": path, "content": file_text.ok_or_else(|| missing("file_text"))?}))?;
            if fs::stat(cx, path.clone(), false).await?.is_some() {
                return Err(Error::new("FS_ALREADY_EXISTS", format!("{path} exists; change it with str_replace")));
            }
            write::write_file(cx, call, arguments, Some(Precondition::Absent)).await.map(EditorOutput::from_output)
        }
        Command::StrReplace => {
            let (old, new) = (old_str.ok_or_else(|| missing("old_str"))?, new_str.unwrap_or_default());
            let arguments = from_value(json!({"file_path": path, "old_string": old, "new_string": new}))?;
            edit::run(cx, call, arguments).await.map(EditorOutput::from_output).map_err(rename_parameters)
        }
        Command::Insert => {
            let (line, new) =
                (insert_line.ok_or_else(|| missing("insert_line"))?, new_str.ok_or_else(|| missing("new_str"))?);
            let change = crate::change::Change::begin(cx, call, &path, &Default::default(), |_| String::new()).await?;
            edit::rewrite(change, |before, _| Ok((insert_lines(&before.content, line, &before.prepare(&new)?)?, 1)))
                .await
                .map(EditorOutput::from_output)
        }
    }
}

fn rename_parameters(Error { code, message }: Error) -> Error {
    // The lines after the first are the file's own.
    let (first, rest) = message.split_at(message.find('\n').unwrap_or(message.len()));
    let first = first.replace(", or set replace_all", "").replace("old_string", "old_str");
    Error { code, message: first.replace("new_string", "new_str") + rest }
}

async fn view(cx: &Context, call: &Call, path: String, range: Option<Vec<i64>>) -> Result<String> {
    let max_bytes = Config::get().read_max_bytes.get();
    if fs::stat(cx, path.clone(), true).await?.is_some_and(|info| info.kind == FileKind::Directory) {
        let listing = list(cx, path.trim_end_matches('/'), FOLDER_DEPTH, max_bytes).await?;
        let shown = text::first_chars(&listing, max_bytes);
        return Ok(if shown.len() < listing.len() {
            format!("{shown}\n(Cut here; view a subfolder.)")
        } else {
            listing
        });
    }
    let (offset, limit) = match range.as_deref() {
        None | Some([]) => (None, None),
        Some(&[first, -1]) if first >= 1 => (Some(first), None),
        Some(&[first, last]) if (1..=last).contains(&first) => (Some(first), Some(last - first + 1)),
        Some(_) => return Err(Error::new("INVALID_ARGS", "view_range must be [first, last], from 1, or [first, -1]")),
    };
    let arguments = from_value(json!({"file_path": path, "offset": offset, "limit": limit}))?;
    Ok(read::run(cx, call, arguments).await?.render_with(|next| format!("view_range [{next}, -1]")))
}

async fn list(cx: &Context, folder: &str, depth: usize, max_bytes: usize) -> Result<String> {
    let mut listing = String::new();
    let mut entries = fs::list_dir(cx, format!("{folder}/")).await?;
    entries.retain(|entry| !entry.name.starts_with('.') && !SKIPPED_NAMES.contains(&entry.name.as_str()));
    for entry in entries {
        let (path, is_folder) = (format!("{folder}/{}", entry.name), entry.kind == FileKind::Directory);
        listing += &format!("{path}{}\n", if is_folder { "/" } else { "" });
        if is_folder && depth > 1 && listing.len() <= max_bytes {
            listing += &Box::pin(list(cx, &path, depth - 1, max_bytes)).await.unwrap_or_default();
        }
    }
    Ok(listing)
}

/// Inserts `text` after line `line`. The new lines use the file's line endings.
fn insert_lines(before: &[u8], line: usize, text: &str) -> Result<Vec<u8>> {
    let lines: Vec<_> = before.split_inclusive(|byte| *byte == b'\n').collect();
    let Some((above, below)) = lines.split_at_checked(line) else {
        return Err(Error::new("INVALID_ARGS", format!("insert_line must be from 0 to {}", lines.len())));
    };
    let end = if lines.first().is_some_and(|first| first.ends_with(b"\r\n")) { "\r\n" } else { "\n" };
    let text = Vec::from_iter(text.lines()).join(end);
    let lacks_newline = above.last().is_some_and(|last| !last.ends_with(b"\n"));
    let added = if lacks_newline { format!("{end}{text}") } else { text + end };
    Ok([&above.concat(), added.as_bytes(), &below.concat()].concat())
}

#[cfg(test)]
mod tests {
    #[test]
    fn inserted_lines_keep_the_line_endings() {
        for (before, line, text, after) in [
            ("", 0, "x", Some("x\n")),
            ("a\r\nb\r\n", 0, "x\ny\n", Some("x\r\ny\r\na\r\nb\r\n")),
            ("a\nb", 1, "", Some("a\n\nb")),
            ("a\nb", 2, "x", Some("a\nb\nx")),
            ("a\n", 2, "x", None),
        ] {
            assert_eq!(super::insert_lines(before.as_bytes(), line, text).ok().as_deref(), after.map(str::as_bytes));
        }
    }
}
