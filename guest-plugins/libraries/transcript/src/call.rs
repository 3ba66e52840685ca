//! One tool call, with its result and the calls that were made for it.

use crate::diff;
use crate::humanize::duration;
use serde_json::Value;

/// The arguments that best describe a call, in order of preference.
const MAIN_ARGUMENTS: [&str; 8] = ["command", "code", "pattern", "file_path", "path", "url", "description", "plan"];

pub struct Call {
    pub name: String,
    /// The argument that best describes the call.
    pub main_argument: String,
    pub arguments: String,
    /// When it began and when its result came, in milliseconds since the Unix epoch.
    pub began: Option<u64>,
    pub ended: Option<u64>,
    pub result: Option<CallResult>,
    /// The calls of each subagent or program that this call started, after a few words that name it.
    pub inner: Vec<(String, Vec<Call>)>,
}

pub struct CallResult {
    pub text: String,
    pub is_error: bool,
    /// The tool's own words on how it ended, such as an exit code.
    pub status: Option<String>,
    /// The call was an error, or what it ran has failed.
    pub has_failed: bool,
    pub diff: Vec<diff::Line>,
}

impl CallResult {
    pub fn new(text: String, is_error: bool, meta: &Value) -> Self {
        let (status, has_failed) = (meta["status"].as_str().map(String::from), is_error || meta["failed"] == true);
        Self { text, is_error, status, has_failed, diff: diff::from_tool_meta(meta) }
    }
}

impl Call {
    pub(crate) fn new(name: String, arguments: String) -> Self {
        let parsed = serde_json::from_str(&arguments).unwrap_or_default();
        let main_argument = main_argument(&parsed).unwrap_or(&arguments).into();
        Self { name, main_argument, arguments, began: None, ended: None, result: None, inner: Vec::new() }
    }

    /// The call in the data of a `tool/code-dispatch` event.
    pub fn from_code(data: &Value) -> Self {
        let texts = data["content"].as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
        let result = CallResult::new(Vec::from_iter(texts).join("\n"), data["isError"] == true, &data["meta"]);
        Self {
            result: Some(result),
            ..Self::new(data["name"].as_str().unwrap_or_default().into(), data["arguments"].to_string())
        }
    }

    pub(crate) fn was_running_at(&self, time: u64) -> bool {
        self.began.is_some_and(|began| (began..=self.ended.unwrap_or(u64::MAX)).contains(&time))
    }

    pub(crate) fn has_argument(&self, text: &str) -> bool {
        self.arguments.contains(&Value::from(text).to_string())
            || serde_json::from_str::<Value>(&self.arguments).is_ok_and(|parsed| parsed["prompt"] == text)
    }

    pub(crate) fn status(&self) -> String {
        let Some(result) = &self.result else { return "no result".into() };
        let ending = result.status.clone().or(result.is_error.then(|| "failed".into()));
        let time = self.began.zip(self.ended).map(|(began, ended)| duration(ended.saturating_sub(began)));
        Some(Vec::from_iter(ending.into_iter().chain(time)).join(", "))
            .filter(|status| !status.is_empty())
            .unwrap_or("done".into())
    }
}

/// Returns the argument that best describes a call.
pub fn main_argument(arguments: &Value) -> Option<&str> {
    MAIN_ARGUMENTS.iter().find_map(|name| arguments[name].as_str())
}
