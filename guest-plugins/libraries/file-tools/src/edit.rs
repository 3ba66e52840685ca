use crate::change::Change;
use crate::encoding::{self, Encoding};
use crate::masks::Masks;
use crate::replace::{ReplaceError, Replacement};
use crate::{Config, diff, excerpt, file};
use dsh_sdk::fs::{Seen, edit_intent, fs};
use dsh_sdk::host::file_types::{FilePart, Precondition};
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::Escalate;
use dsh_sdk::tools::{Call, Output};
use serde_json::Value;

pub const DESCRIPTION: &str = "Replace exact text in a file. This is the usual way to change one. Read the file \
    first, and again after anything else has changed it. old_string must match exactly, with its indentation, \
    and must occur once: add a line or two around it to make it so, or set replace_all to rename something \
    throughout the file. Line endings and the encoding are kept. The result shows the changed lines, so there is \
    no need to read them back. If nothing matches, the error shows the nearest text.";

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Absolute, or relative to the working folder.
    file_path: String,
    /// The text as it stands, without line numbers. It must occur once, unless replace_all is set.
    old_string: String,
    /// What to put in its place.
    new_string: String,
    /// Replace every occurrence.
    replace_all: Option<bool>,
    #[serde(flatten)]
    escalate: Escalate,
}

#[derive(Serialize, JsonSchema)]
pub struct EditOutput {
    path: String,
    /// Null for a large file, like `after`.
    before: Option<String>,
    after: Option<String>,
    #[serde(skip)]
    count: usize,
    #[serde(skip)]
    diff: Value,
    #[serde(skip)]
    excerpt: String,
}

impl Output for EditOutput {
    fn render(&self) -> String {
        let mut text = match self.count {
            1 => format!("Edited {}.", self.path),
            count => format!("Edited {} in {count} places.", self.path),
        };
        text.extend((!self.excerpt.is_empty()).then(|| format!(" It now has:\n{}", self.excerpt)));
        text
    }

    fn meta(&self) -> Option<Value> {
        Some(self.diff.clone())
    }
}

pub async fn run(cx: &Context, call: &Call, arguments: Arguments) -> Result<EditOutput> {
    let Arguments { file_path, old_string, new_string, replace_all, escalate } = arguments;
    let (max_bytes, all) = (Config::get().edit_max_bytes.get(), replace_all.unwrap_or(false));
    // Bad arguments are refused before the user is asked anything.
    Replacement::new(&old_string, &new_string, all).map_err(|why| to_error(why, &file_path, max_bytes))?;
    let detail = |path: &str| {
        format!("edit {path}\nreplace{}:\n{old_string}\nwith:\n{new_string}", if all { " every" } else { "" })
    };
    let change = Change::begin(cx, call, &file_path, &escalate, detail).await?;
    rewrite(change, |before, path| replace(before, path, [&old_string, &new_string], all, max_bytes)).await
}

/// Returns the new content, and the number of places that changed.
pub fn replace(
    before: &Masks,
    path: &str,
    [old, new]: [&str; 2],
    all: bool,
    max_bytes: usize,
) -> Result<(Vec<u8>, usize)> {
    let replacement = Replacement::new(&before.prepare(old)?, &before.prepare(new)?, all);
    replacement.and_then(|replacement| replacement.apply(&before.content, max_bytes)).map_err(|why| {
        let nearest = || excerpt::nearest(&before.show(&before.content), old);
        let nearest = (why == ReplaceError::NotFound).then(nearest).flatten();
        let mut error = to_error(why, path, max_bytes);
        error.message.extend(nearest.map(|lines| format!(". The nearest text is:\n{lines}")));
        error
    })
}

/// `transform` takes the file's decoded content and its path, and returns the new content and the number of places that
/// changed. Both contents have stand-ins for secrets.
pub async fn rewrite(
    change: Change<'_>,
    transform: impl FnOnce(&Masks, &str) -> Result<(Vec<u8>, usize)>,
) -> Result<EditOutput> {
    let config = Config::get();
    let expect = edit_intent::dispatch(&change.cx, None, change.intent(), async |_, _| Ok(Precondition::Any)).await?;

    let (stored, version) = load(&change, expect, config.edit_max_bytes.get()).await?;
    let encoding = Encoding::of(&stored);
    let before = encoding.decode(&change.path, &stored)?;
    file::check_text(&change.path, &before)?;
    let masks = Masks::of(&change.cx, &change.path, &before).await?;
    let (after, count) = transform(&masks, &change.path)?;
    let restored = masks.restore(&after);
    encoding::check_unknown_bytes(&change.path, &before, &restored)?;
    let (before, after) = (masks.show(&masks.content), masks.show(&after));
    let diff = diff::meta(&change.path, &before, &after);
    change.commit(&encoding.encode(&restored), Precondition::Version(version), Seen::Edited).await?;

    let small = before.len().max(after.len()) <= config.diff_basis_max_bytes.get();
    let text = |bytes| small.then(|| String::from_utf8_lossy(bytes).into());
    Ok(EditOutput {
        path: change.path,
        before: text(&before),
        after: text(&after),
        count,
        diff,
        excerpt: excerpt::changed(&before, &after),
    })
}

/// Reads the file and its version. The version is checked before any matching, since "no match" would be misleading for
/// a file that has changed.
async fn load(change: &Change<'_>, expect: Precondition, max_bytes: usize) -> Result<(Vec<u8>, String)> {
    let read = fs::read(&change.cx, change.path.clone(), 0, max_bytes as u64).await;
    let FilePart { info, bytes } = read.map_err(|error| match expect {
        Precondition::Version(_) if error.is("FS_NOT_FOUND") => change.stale_error(),
        _ => change.explain_denial(error),
    })?;
    if expect != Precondition::Any && expect != Precondition::Version(info.version.clone()) {
        return Err(change.stale_error());
    }
    if info.size > max_bytes as u64 {
        return Err(to_error(ReplaceError::TooLarge, &change.path, max_bytes));
    }
    Ok((bytes.to_vec(), info.version))
}

pub fn to_error(why: ReplaceError, path: &str, max_bytes: usize) -> Error {
    let (code, message) = match why {
        ReplaceError::Empty => {
            ("INVALID_ARGS", "old_string is empty; to create or replace a whole file, use write".into())
        }
        ReplaceError::Unchanged => {
            ("INVALID_ARGS", "old_string and new_string are the same, apart from line endings, which edit keeps".into())
        }
        ReplaceError::NotFound => (
            "FS_EDIT_NOT_FOUND",
            format!("old_string is not in {path}; copy it exactly, with its indentation and without line numbers"),
        ),
        ReplaceError::Ambiguous { first_line, second_line } => (
            "FS_AMBIGUOUS_EDIT",
            format!(
                "old_string is in {path} more than once, first at lines {first_line} and {second_line}; \
                 include more of the text around it, or set replace_all"
            ),
        ),
        ReplaceError::AmbiguousBytes => (
            "FS_AMBIGUOUS_EDIT",
            format!(
                "each \u{fffd} here stands for bytes of {path} that are not UTF-8, and it is unclear which ones \
                 the new text keeps; edit the text between them instead"
            ),
        ),
        ReplaceError::TooLarge => (
            "FS_TOO_LARGE",
            format!("edit handles up to {max_bytes} bytes, too few for {path}; use a command such as sed"),
        ),
    };
    Error::new(code, message)
}
