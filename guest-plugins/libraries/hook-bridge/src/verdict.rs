//! Derives a hook's verdict from its exit code and its output.

use serde_json::Value;

/// When verdicts are merged, a later variant wins over an earlier one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decision {
    #[default]
    Pass,
    Ask(String),
    Block(String),
    /// Cancels the whole turn.
    Halt(String),
}

#[derive(Debug, Default, PartialEq)]
pub struct Verdict {
    pub decision: Decision,
    pub contexts: Vec<String>,
    /// A message to show to the user.
    pub user_message: Option<String>,
    /// The hook crashed, timed out or gave output that can't be read.
    pub has_failed: bool,
    pub updated_input: Option<Value>,
    pub updated_output: Option<Value>,
}

impl Decision {
    /// The name that the log uses for the decision.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Ask(_) => "ask",
            Self::Block(_) => "block",
            Self::Halt(_) => "stop",
        }
    }
}

impl Verdict {
    /// `code` is `None` for a hook that did not exit by itself.
    pub fn of(point: &str, code: Option<i32>, stdout: &str, stderr: &str) -> Self {
        let stdout = stdout.trim_start_matches('\u{feff}').trim();
        let fallback = non_empty(stderr).filter(|_| code == Some(2)).unwrap_or(format!("a {point} hook said no"));
        let mut verdict = match serde_json::from_str::<Value>(stdout).ok().filter(Value::is_object) {
            Some(output) => Self::from_json(point, &output, &fallback),
            None if code == Some(0) && matches!(point, "SessionStart" | "UserPromptSubmit") => {
                Self { contexts: non_empty(stdout).into_iter().collect(), ..Self::default() }
            }
            None => Self { has_failed: code == Some(0) && stdout.starts_with('{'), ..Self::default() },
        };
        if code == Some(2) && !matches!(verdict.decision, Decision::Block(_) | Decision::Halt(_)) {
            verdict.decision = Decision::Block(fallback);
        }
        verdict.has_failed |= code != Some(0) && verdict.decision == Decision::Pass;
        verdict
    }

    fn from_json(point: &str, output: &Value, fallback: &str) -> Self {
        let text = |value: &Value| value.as_str().and_then(non_empty);
        let specific = Some(&output["hookSpecificOutput"])
            .filter(|specific| specific["hookEventName"].as_str().is_none_or(|name| name == point))
            .unwrap_or(&Value::Null);
        let request = &specific["decision"];
        let reasons = [&specific["permissionDecisionReason"], &request["message"], &output["reason"]];
        let why = reasons.into_iter().find_map(text).unwrap_or(fallback.into());
        let word =
            [&specific["permissionDecision"], &request["behavior"], &output["decision"]].into_iter().find_map(text);
        let decision = match word.map(|word| word.to_lowercase()).as_deref() {
            _ if output["continue"] == false => Decision::Halt(text(&output["stopReason"]).unwrap_or(why)),
            Some("deny" | "block") if request["interrupt"] == true => Decision::Halt(why),
            Some("deny" | "block") => Decision::Block(why),
            Some("ask" | "defer") => Decision::Ask(why),
            None | Some("allow" | "approve") => Decision::Pass,
            Some(other) => Decision::Block(format!("a {point} hook answered {other:?}, which dsh does not know")),
        };
        let present = |key: &str| specific.get(key).filter(|value| !value.is_null()).cloned();
        Self {
            decision,
            contexts: text(&specific["additionalContext"]).into_iter().collect(),
            user_message: text(&output["systemMessage"]),
            has_failed: false,
            updated_input: present("updatedInput"),
            updated_output: present("updatedToolOutput").or(present("updatedMCPToolOutput")),
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.decision = other.decision.max(std::mem::take(&mut self.decision));
        self.contexts.extend(other.contexts);
        self.updated_input = other.updated_input.or(self.updated_input.take());
        self.updated_output = other.updated_output.or(self.updated_output.take());
    }
}

fn non_empty(text: &str) -> Option<String> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exit_2_or_a_decision_at_any_exit_code_blocks() {
        let deny = r#"{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "no"}}"#;
        for (point, code, stdout, expected) in [
            ("PreToolUse", Some(2), "", Decision::Block("stderr".into())),
            ("PreToolUse", Some(0), deny, Decision::Block("no".into())),
            ("PreToolUse", Some(1), deny, Decision::Block("no".into())),
            ("PreToolUse", Some(2), deny, Decision::Block("no".into())),
            ("PreToolUse", Some(2), r#"{"decision": "approve"}"#, Decision::Block("stderr".into())),
            ("PreToolUse", Some(0), r#"{"decision": "Deny", "reason": "no"}"#, Decision::Block("no".into())),
            ("Stop", Some(0), deny, Decision::Pass),
            ("Stop", None, "", Decision::Pass),
            ("Stop", Some(0), r#"{"continue": false, "stopReason": "enough"}"#, Decision::Halt("enough".into())),
        ] {
            assert_eq!(Verdict::of(point, code, stdout, " stderr\n").decision, expected, "{point} {code:?} {stdout}");
        }
    }
}
