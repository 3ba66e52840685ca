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
    pub fn of(point: &str, code: Option<i32>, stdout: &str, stderr: &str) -> Self {
        let reason = |given: Option<String>| given.unwrap_or(format!("a {point} hook said no"));
        let non_empty = |text: &str| Some(text.trim()).filter(|text| !text.is_empty()).map(String::from);
        match (code, serde_json::from_str::<Value>(stdout).ok().filter(Value::is_object)) {
            (Some(2), _) => Self { decision: Decision::Block(reason(non_empty(stderr))), ..Self::default() },
            (Some(0), None) if matches!(point, "SessionStart" | "UserPromptSubmit") => {
                Self { contexts: non_empty(stdout).into_iter().collect(), ..Self::default() }
            }
            (Some(0), Some(output)) => {
                let text = |value: &Value| value.as_str().and_then(non_empty);
                let specific = Some(&output["hookSpecificOutput"])
                    .filter(|specific| specific["hookEventName"].as_str().is_none_or(|name| name == point));
                let specific = specific.unwrap_or(&Value::Null);
                let why = reason(text(&specific["permissionDecisionReason"]).or(text(&output["reason"])));
                let decision = match specific["permissionDecision"].as_str().or(output["decision"].as_str()) {
                    _ if output["continue"] == false => Decision::Halt(reason(text(&output["stopReason"]))),
                    Some("deny" | "block") => Decision::Block(why),
                    Some("ask") => Decision::Ask(why),
                    _ => Decision::Pass,
                };
                Self {
                    decision,
                    contexts: text(&specific["additionalContext"]).into_iter().collect(),
                    user_message: text(&output["systemMessage"]),
                }
            }
            _ => Self::default(),
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.decision = other.decision.max(std::mem::take(&mut self.decision));
        self.contexts.extend(other.contexts);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_exit_2_or_a_decision_after_exit_0_blocks() {
        let deny = r#"{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "no"}}"#;
        for (point, code, stdout, expected) in [
            ("PreToolUse", Some(2), "", Decision::Block("stderr".into())),
            ("PreToolUse", Some(0), deny, Decision::Block("no".into())),
            ("PreToolUse", Some(1), deny, Decision::Pass),
            ("Stop", Some(0), deny, Decision::Pass),
            ("Stop", None, "", Decision::Pass),
            ("Stop", Some(0), r#"{"continue": false, "stopReason": "enough"}"#, Decision::Halt("enough".into())),
        ] {
            assert_eq!(Verdict::of(point, code, stdout, " stderr\n").decision, expected, "{point} {code:?} {stdout}");
        }
    }
}
