use crate::change::Change;
use crate::encoding::{self, Encoding};
use crate::masks::Masks;
use crate::replace::Replacement;
use crate::{Config, diff, edit, normalize};
use dsh_sdk::fs::{ChangeIntent, Seen, fs, write_intent};
use dsh_sdk::host::file_types::Precondition;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::Escalate;
use dsh_sdk::tools::{Call, Output};
use serde_json::{Value, json};

pub const DESCRIPTION: &str = "Create a file, with any missing folders, or replace all of one. For a change to part \
    of a file, use edit. Replacing is refused until you have read the whole file as it is now. Write a very long \
    file in several calls, since one that passes your output limit is lost: write its start, then add to it with \
    edit.";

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
    let previous = Previous::read(&change.cx, &change.path).await;
    let is_missing = matches!(previous, Previous::Missing);
    let extra = Some(json!({"missing": is_missing, "byProgram": call.parent_id.is_some()}).to_string());
    let intent = ChangeIntent { extra, ..change.intent() };
    let expect = write_intent::dispatch(&change.cx, None, intent, async |_, _| Ok(Precondition::Any)).await?;
    let expect = required.unwrap_or(expect);

    let (encoding, before, after) = match previous {
        Previous::Text { encoding, content: before, version }
            if expect == Precondition::Any || expect == Precondition::Version(version.clone()) =>
        {
            let masks = Masks::of(&change.cx, &change.path, &before).await?;
            let after =
                masks.restore(&in_style_of(&change.path, &masks.content, &masks.prepare(&content)?)?).into_owned();
            masks.check_kept(&change.path, &after)?;
            encoding::check_unknown_bytes(&change.path, &before, &after)?;
            (encoding, Some(masks.show(&masks.content).into_owned()), after)
        }
        _ => (Encoding::Unmarked, None, content.clone().into_bytes()),
    };
    change.commit(&encoding.encode(&after), expect, Seen::Written).await?;
    let before = before.filter(|before| before.len() <= Config::get().diff_basis_max_bytes.get());
    let operation = if is_missing { Operation::Create } else { Operation::Update };
    let before = before.map(|before| String::from_utf8_lossy(&before).into());
    Ok(WriteOutput { path: change.path, operation, before, after: content })
}

/// Returns `content` with the line endings of `before`, and with its bytes for the lines that stay. `read` shows
/// neither, so the model can't repeat them.
fn in_style_of(path: &str, before: &[u8], content: &str) -> Result<Vec<u8>> {
    let shown = normalize::text(before);
    // A `\r\n` in the content can only be deliberate.
    if shown.as_bytes() == before || content.contains("\r\n") {
        return Ok(content.into());
    }
    if shown == content {
        return Ok(before.into());
    }
    let replaced = Replacement::new(&shown, content, false).and_then(|whole| whole.apply(before, usize::MAX));
    replaced.map(|(after, _)| after).map_err(|why| edit::to_error(why, path, usize::MAX))
}

/// What is at the path before the write.
pub enum Previous {
    Missing,
    Text {
        encoding: Encoding,
        content: Vec<u8>,
        version: String,
    },
    /// The file is binary or very large, or it can't be read, in which case the write itself reports why.
    Other,
}

impl Previous {
    pub async fn read(cx: &Context, path: &str) -> Self {
        let max_bytes = Config::get().edit_max_bytes.get() as u64;
        let part = match fs::read(cx, path.into(), 0, max_bytes).await {
            Err(error) if error.is("FS_NOT_FOUND") => return Self::Missing,
            Ok(part) if part.info.size <= max_bytes => part,
            _ => return Self::Other,
        };
        let stored = part.bytes.to_vec();
        let encoding = Encoding::of(&stored);
        match encoding.decode(path, &stored) {
            Ok(content) => Self::Text { encoding, content: content.into(), version: part.info.version },
            Err(_) => Self::Other,
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_rewrite_keeps_the_line_endings_and_the_bytes_that_were_hidden() {
        let cases: [(&[u8], &str, &[u8]); 7] = [
            (b"a\r\nb\r\n", "x\ny\nz\n", b"x\r\ny\r\nz\r\n"),
            (b"a\r\nb", "x\nb\nc\n", b"x\r\nb\r\nc\r\n"),
            (b"a\r\nb\nc\r\n", "a\nb\nx\n", b"a\r\nb\nx\r\n"),
            (b"a\r\n", "a\n", b"a\r\n"),
            (b"a\r\n", "", b""),
            (b"a\n", "b\r\n", b"b\r\n"),
            (b"# \xbc\xc6\na = 1\n", "# \u{fffd}\u{fffd}\na = 2\n", b"# \xbc\xc6\na = 2\n"),
        ];
        for (before, content, expected) in cases {
            assert_eq!(super::in_style_of("f", before, content).unwrap(), expected, "{content:?}");
        }
    }
}
