//! Reads the file of tasks. The whole file is checked before any task runs.

use dsh_agent_control::{USAGE, real_folder};
use dsh_sdk::SandboxMode;
use dsh_sdk::host::files;
use dsh_sdk::prelude::*;
use dsh_sdk::surface::Batch;
use serde_json::Value;
use std::collections::BTreeMap;
use std::num::NonZeroU64;

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_ID_BYTES: usize = 128;
const MAX_SHOWN_ERRORS: usize = 20;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Task {
    #[serde(skip)]
    pub line: usize,
    #[serde(default, deserialize_with = "text_or_number")]
    pub id: String,
    pub prompt: String,
    pub workspace: Option<String>,
    #[serde(rename = "ref")]
    pub revision: Option<String>,
    pub model: Option<String>,
    pub preset: Option<String>,
    pub permission: Option<SandboxMode>,
    #[serde(default, deserialize_with = "count")]
    pub max_steps: Option<NonZeroU64>,
    #[serde(default, deserialize_with = "count")]
    pub token_budget: Option<NonZeroU64>,
    #[serde(default, deserialize_with = "count")]
    pub timeout_seconds: Option<NonZeroU64>,
    /// This value is copied to the task's result.
    pub meta: Option<Value>,
}

fn text_or_number<'a, D: serde::Deserializer<'a>>(input: D) -> Result<String, D::Error> {
    Ok(match without_point(Value::deserialize(input)?) {
        Value::Null => String::new(),
        Value::String(id) => id,
        other => other.to_string(),
    })
}

fn count<'a, D: serde::Deserializer<'a>>(input: D) -> Result<Option<NonZeroU64>, D::Error> {
    serde_json::from_value(without_point(Value::deserialize(input)?)).map_err(serde::de::Error::custom)
}

/// A data frame writes `40.0` for 40 if any cell of the column is empty.
fn without_point(value: Value) -> Value {
    let whole = value.as_f64().filter(|number| value.is_f64() && number.fract() == 0.0 && number.abs() < 2f64.powi(53));
    whole.map_or(value, |whole| (whole as i64).into())
}

pub async fn load(cx: &Context, Batch { tasks: path, out, .. }: &Batch) -> Result<Vec<Task>> {
    let usage = |why: String| Error::new(USAGE, why);
    if files::stat(cx, path.clone(), true).await?.is_some_and(|file| file.size > MAX_FILE_BYTES) {
        return Err(usage(format!("{path} has over 64 MiB; split it")));
    }
    let text = dsh_sdk::files::read_text(cx, path).await.map_err(|error| usage(error.message))?;
    let (mut tasks, mut errors) = parse(&text);
    let (base, out) = (path.rsplit_once('/').map_or("", |(folder, _)| folder), files::resolve(cx, out.clone()).await?);
    let mut folders = BTreeMap::new();
    for Task { line, workspace, revision, .. } in &mut tasks {
        let Some(folder) = workspace else { continue };
        if !folders.contains_key(folder) {
            let absolute = dsh_sdk::files::absolute(base, folder);
            folders.insert(folder.clone(), real_folder(cx, &absolute).await.map_err(|_| absolute));
        }
        match &folders[folder] {
            Ok(real)
                if revision.is_none() && format!("{out}/").starts_with(&format!("{}/", real.trim_end_matches('/'))) =>
            {
                errors.push((*line, "--out lies inside its workspace; choose another folder, or give a `ref`".into()));
            }
            Ok(real) => folder.clone_from(real),
            Err(absolute) => errors.push((*line, format!("its workspace {absolute} is not a folder"))),
        }
    }
    errors.sort();
    let shown: String =
        errors.iter().take(MAX_SHOWN_ERRORS).map(|(line, why)| format!("\n  line {line}: {why}")).collect();
    match errors.len() {
        0 if tasks.is_empty() => {
            Err(usage(format!(r#"{path} has no tasks; write one a line, as in {{"prompt": "…"}}"#)))
        }
        0 => Ok(tasks),
        count => Err(usage(format!("nothing was run, since {count} of the lines of {path} can't be used:{shown}"))),
    }
}

/// Returns the tasks, and the number of each bad line with what is wrong there.
fn parse(text: &str) -> (Vec<Task>, Vec<(usize, String)>) {
    let (mut tasks, mut errors, mut seen) = (Vec::new(), Vec::new(), BTreeMap::new());
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()).filter(|(_, it)| !it.trim().is_empty())
    {
        match read(line, tasks.len() + 1) {
            // Ids name files, and some file systems ignore case.
            Ok(task) if let Some(other) = seen.insert(task.id.to_lowercase(), number) => {
                errors.push((number, format!("line {other} has the id {} too", task.id)));
            }
            Ok(task) => tasks.push(Task { line: number, ..task }),
            Err(why) => errors.push((number, why)),
        }
    }
    (tasks, errors)
}

fn read(line: &str, ordinal: usize) -> Result<Task, String> {
    let mut task: Task = serde_json::from_str(line).map_err(|error| error.to_string().replace("at line 1 ", "at "))?;
    if task.id.is_empty() {
        task.id = format!("task-{ordinal}");
    }
    let is_plain = task.id.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    Err(match &task {
        Task { id, .. } if !is_plain || id.len() > MAX_ID_BYTES || id.starts_with('.') => {
            "`id` must be up to 128 letters, digits, `.`, `_` and `-`, and not start with `.`"
        }
        Task { prompt, .. } if prompt.trim().is_empty() => "`prompt` is empty",
        Task { workspace: None, revision: Some(_), .. } => "`ref` needs a `workspace` that is a git repository",
        _ => return Ok(task),
    }
    .into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bom_crlf_and_blank_lines_are_ignored() {
        let (tasks, errors) = parse("\u{feff}{\"prompt\": \"a\", \"id\": 7}\r\n \r\n{\"prompt\": \"b\"}");
        assert_eq!((Vec::from_iter(tasks.iter().map(|task| &*task.id)), errors), (vec!["7", "task-2"], vec![]));
    }

    #[test]
    fn a_data_frame_s_numbers_and_empty_cells_are_taken() {
        let (tasks, _) =
            parse("{\"id\":7.0,\"prompt\":\"a\",\"maxSteps\":40.0}\n{\"id\":null,\"prompt\":\"b\",\"maxSteps\":null}");
        let read = Vec::from_iter(tasks.iter().map(|task| (&*task.id, task.max_steps.map(u64::from))));
        assert_eq!(read, [("7", Some(40)), ("task-2", None)]);
    }

    #[test]
    fn each_bad_line_is_named() {
        for (line, expected) in [
            ("{", "EOF"),
            (r#"{"task": "a"}"#, "unknown field `task`"),
            (r#"{"prompt": " "}"#, "is empty"),
            (r#"{"prompt": "a", "id": "../x"}"#, "`id` must"),
            (r#"{"prompt": "a", "id": "FIRST"}"#, "line 1 has the id"),
            (r#"{"prompt": "a", "ref": "main"}"#, "needs a `workspace`"),
            (r#"{"prompt": "a", "maxSteps": 0}"#, "nonzero"),
        ] {
            let (_, errors) = parse(&format!("{{\"id\": \"first\", \"prompt\": \"a\"}}\n\n{line}"));
            assert!(matches!(&errors[..], [(3, why)] if why.contains(expected)), "{line}: {errors:?}");
        }
    }
}
