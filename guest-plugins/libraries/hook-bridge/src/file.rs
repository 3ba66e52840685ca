//! Parses a hooks file.

use dsh_sdk::prelude::*;
use regex_lite::Regex;
use serde_json::Value;

pub const POINTS: [&str; 7] =
    ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SubagentStart", "SubagentStop"];

pub struct Hook {
    pub point: &'static str,
    pub matcher: Option<String>,
    pattern: Option<Regex>,
    pub command: String,
    pub timeout_ms: Option<u64>,
}

#[derive(Deserialize)]
struct Group {
    matcher: Option<String>,
    hooks: Vec<Handler>,
}

#[derive(Deserialize)]
struct Handler {
    r#type: Option<String>,
    command: Option<String>,
    /// The time limit, in seconds.
    #[serde(alias = "timeoutSec")]
    timeout: Option<f64>,
}

impl Hook {
    pub fn matches(&self, subject: &str) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(subject))
    }
}

/// Returns the hooks, and a warning for each part that is skipped. With `has_lists`, a matcher such as `a|b` is a list
/// of whole names.
pub fn read(text: &str, has_lists: bool) -> Result<(Vec<Hook>, Vec<String>), String> {
    let text = Some(text.trim_start_matches('\u{feff}').trim()).filter(|text| !text.is_empty()).unwrap_or("{}");
    let document: Value = serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
    let points = document.get("hooks").unwrap_or(&document).as_object().ok_or("`hooks` must be an object")?;
    let (mut hooks, mut skipped) = (Vec::new(), Vec::new());
    for (name, groups) in points.iter().filter(|(_, groups)| groups.is_array()) {
        let Some(point) = POINTS.into_iter().find(|point| point.eq_ignore_ascii_case(name)) else {
            skipped.push(format!("dsh has no point {name}"));
            continue;
        };
        for Group { matcher, hooks: handlers } in
            Vec::deserialize(groups).map_err(|error| format!("{name}: {error}"))?
        {
            let pattern = pattern(matcher.as_deref().unwrap_or_default().trim(), has_lists)
                .map_err(|why| format!("{name}: {why}"))?;
            for Handler { r#type, command, timeout } in handlers {
                let Some(command) = command.filter(|_| r#type.as_deref().is_none_or(|kind| kind == "command")) else {
                    skipped.push(format!("a hook of {name} is not a command"));
                    continue;
                };
                let timeout_ms = timeout.map(|seconds| (seconds * 1000.0) as u64).filter(|limit| *limit > 0);
                hooks.push(Hook { point, matcher: matcher.clone(), pattern: pattern.clone(), command, timeout_ms });
            }
        }
    }
    Ok((hooks, skipped))
}

/// Compiles a matcher. It ignores letter case, since other agents call our `bash` tool `Bash`.
fn pattern(matcher: &str, has_lists: bool) -> Result<Option<Regex>, String> {
    let is_list = has_lists && matcher.chars().all(|c| c.is_ascii_alphanumeric() || "_-|".contains(c));
    let source = if is_list { format!("(?i)^(?:{matcher})$") } else { format!("(?i){matcher}") };
    let compiled = (!matches!(matcher, "" | "*")).then(|| Regex::new(&source)).transpose();
    compiled.map_err(|why| format!("the matcher {matcher:?} is no regular expression: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_matcher_is_a_list_or_a_pattern() {
        for (matcher, has_lists, expected) in
            [("Bash|Edit", true, [true, false]), ("Edit", false, [false, true]), ("*", true, [true, true])]
        {
            let file = json!({"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [{"command": "x"}]}]}});
            let hook = read(&format!("\u{feff}{file}"), has_lists).unwrap().0.remove(0);
            assert_eq!(["bash", "str_replace_editor"].map(|tool| hook.matches(tool)), expected, "{matcher}");
        }
    }

    #[test]
    fn skipped_and_invalid_hooks_are_reported() {
        let file = json!({"Notification": [], "Stop": [{"hooks": [{"type": "prompt"}]}], "model": "x"});
        assert_eq!(read(&file.to_string(), true).unwrap().1.len(), 2);
        assert!(read("", true).unwrap().0.is_empty());
        assert!(
            read(r#"{"Stop": [{"matcher": "(", "hooks": []}]}"#, true).err().unwrap().contains("no regular expression")
        );
    }
}
