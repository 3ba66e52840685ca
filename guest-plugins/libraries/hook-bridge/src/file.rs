//! Parses a hooks file. A guard that is not understood is an error, since skipping it would turn it off.

use crate::Dialect;
use crate::matcher::Matcher;
use crate::rule::Rule;
use dsh_sdk::prelude::*;
use serde_json::{Map, Value};

/// The points at which a hook can stop something, or keep something from the model.
const GUARD_POINTS: [&str; 4] = ["UserPromptSubmit", "PreToolUse", "PermissionRequest", "PostToolUse"];
const OTHER_POINTS: [&str; 5] = ["SessionStart", "PostToolUseFailure", "Stop", "SubagentStart", "SubagentStop"];
/// These fields of a hook don't change what it guards.
const HARMLESS_FIELDS: [&str; 7] = ["statusMessage", "once", "commandWindows", "description", "comment", "name", "id"];

pub struct Hook {
    pub point: &'static str,
    pub matcher: Matcher,
    pub rule: Option<Rule>,
    pub command: String,
    /// With these, `command` is a program and no shell reads either.
    pub args: Option<Vec<String>>,
    pub shell: &'static str,
    pub timeout_ms: Option<u64>,
    pub blocks_on_failure: bool,
    /// Such a hook decides nothing.
    pub is_async: bool,
}

#[derive(Deserialize)]
struct Group {
    matcher: Option<String>,
    hooks: Vec<Handler>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Handler {
    r#type: Option<String>,
    command: Option<String>,
    args: Option<Vec<String>>,
    shell: Option<Shell>,
    r#if: Option<String>,
    /// The time limit, in seconds.
    #[serde(alias = "timeoutSec")]
    timeout: Option<f64>,
    on_failure: Option<OnFailure>,
    r#async: Option<bool>,
    async_rewake: Option<bool>,
    #[serde(flatten)]
    other: Map<String, Value>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Shell {
    Bash,
    Powershell,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum OnFailure {
    Continue,
    Block,
}

/// Returns the hooks, and a warning for each part that is skipped.
pub fn read(text: &str, dialect: Dialect) -> Result<(Vec<Hook>, Vec<String>), String> {
    let text = Some(text.trim_start_matches('\u{feff}').trim()).filter(|text| !text.is_empty()).unwrap_or("{}");
    let document: Value = serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
    if document["disableAllHooks"] == true {
        return Ok((Vec::new(), vec!["it sets disableAllHooks".into()]));
    }
    let fields = document.as_object().ok_or("it must be an object with `hooks`")?;
    let nested = fields.iter().find(|(key, _)| key.eq_ignore_ascii_case("hooks")).map(|(_, points)| points);
    let points = nested.unwrap_or(&document).as_object().ok_or("`hooks` must be an object")?;
    let (mut hooks, mut skipped) = (Vec::new(), Vec::new());
    for (name, groups) in points {
        let Some(point) = GUARD_POINTS.into_iter().chain(OTHER_POINTS).find(|point| point.eq_ignore_ascii_case(name))
        else {
            let is_near = |point: &&str| strsim::damerau_levenshtein(&point.to_lowercase(), &name.to_lowercase()) <= 2;
            if let Some(meant) = GUARD_POINTS.into_iter().find(is_near) {
                return Err(format!("there is no point {name}; did you mean {meant}?"));
            }
            skipped.extend(groups.is_array().then(|| format!("dsh has no point {name}")));
            continue;
        };
        for Group { matcher, hooks: handlers } in Vec::deserialize(groups).map_err(|why| format!("{name}: {why}"))? {
            let matcher = Matcher::new(matcher, dialect).map_err(|why| format!("{name}: {why}"))?;
            for handler in handlers {
                match handler.into_hook(point, matcher.clone()) {
                    Ok(hook) => hooks.push(hook),
                    Err(why) if GUARD_POINTS.contains(&point) => return Err(format!("a hook of {name} {why}")),
                    Err(why) => skipped.push(format!("a hook of {name} {why}")),
                }
            }
        }
    }
    Ok((hooks, skipped))
}

impl Handler {
    fn into_hook(self, point: &'static str, matcher: Matcher) -> Result<Hook, String> {
        if let Some(kind) = self.r#type.filter(|kind| kind != "command") {
            return Err(format!("has the type {kind:?}, and dsh runs only commands; make it a command, or remove it"));
        }
        let is_known = |key: &&String| HARMLESS_FIELDS.contains(&key.as_str()) || !key.starts_with(char::is_alphabetic);
        if let Some(key) = self.other.keys().find(|key| !is_known(key)) {
            return Err(format!("has the field {key:?}, which dsh does not know; correct it, or remove it"));
        }
        Ok(Hook {
            point,
            matcher,
            rule: self.r#if.as_deref().map(Rule::parse).transpose()?,
            command: self.command.filter(|command| !command.trim().is_empty()).ok_or("has no `command`")?,
            shell: if self.shell == Some(Shell::Powershell) && self.args.is_none() { "pwsh" } else { "bash" },
            args: self.args,
            timeout_ms: self.timeout.map(|seconds| (seconds * 1000.0) as u64).filter(|limit| *limit > 0),
            blocks_on_failure: self.on_failure == Some(OnFailure::Block),
            is_async: self.r#async.or(self.async_rewake) == Some(true),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn with(point: &str, handler: Value) -> Result<(usize, usize), String> {
        let file = json!({"hooks": {point: [{"hooks": [handler]}]}, "model": "x"});
        read(&format!("\u{feff}{file}"), Dialect::ClaudeCode).map(|(hooks, skipped)| (hooks.len(), skipped.len()))
    }

    #[test]
    fn only_what_guards_nothing_is_skipped() {
        assert_eq!(with("pretooluse", json!({"command": "x", "statusMessage": "m", "//": "note"})), Ok((1, 0)));
        assert_eq!(with("Stop", json!({"type": "prompt"})), Ok((0, 1)));
        assert_eq!(with("Notification", json!({"command": "x"})), Ok((0, 1)));
        assert!(read("", Dialect::Codex).unwrap().0.is_empty());
        for (point, handler, why) in [
            ("PreToolUse", json!({"type": "http", "url": "u"}), "only commands"),
            ("PreToolUse", json!({"command": "x", "onfailure": "block"}), "\"onfailure\""),
            ("PreToolUse", json!({"command": "x", "onFailure": "deny"}), "`block`"),
            ("PreToolUse", json!({"command": "x", "if": "Bash(git *"}), "no rule"),
            ("PreToolsUse", json!({"command": "x"}), "did you mean PreToolUse"),
        ] {
            assert!(with(point, handler).unwrap_err().contains(why), "{why}");
        }
    }
}
