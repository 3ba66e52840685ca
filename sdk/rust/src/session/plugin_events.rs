//! Typed data for the log events that plugins own, and the events that several plugins share.

use super::{Draft, EventData, watched};
use crate::approval::Policy;
use crate::{Context, Result, SandboxMode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The data of one type of log event that a plugin owns.
#[allow(async_fn_in_trait, reason = "guests have one thread, so futures need not be Send")]
pub trait PluginEvent: Serialize + DeserializeOwned {
    /// The event's type in the log, which is also its topic.
    const TYPE: &'static str;

    /// The event, ready to be appended.
    fn draft(&self) -> Result<Draft> {
        EventData::other(Self::TYPE, self).map(Draft::from)
    }

    /// The last such event of a live session.
    async fn latest(cx: &Context, session: &str) -> Result<Option<Self>> {
        super::latest_data(cx, session, Self::TYPE).await
    }

    /// Like [`PluginEvent::latest`], but cached by [`watched`], for reading at every step.
    async fn latest_cached(cx: &Context, session: &str) -> Result<Option<Self>> {
        watched::latest_data(cx, session, Self::TYPE).await
    }
}

/// Sets the session's sandbox mode.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SandboxModeEvent {
    pub mode: SandboxMode,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    source: Option<&'static str>,
}

/// Sets the session's approval policy.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApprovalPolicyEvent {
    pub policy: Policy,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    source: Option<&'static str>,
}

/// Turns the session's plan mode on or off.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanModeEvent {
    pub active: bool,
}

/// The `source` of a setting that a subagent was given. It is for people who read the log, and no plugin reads it.
const DELEGATION: &str = "delegation";

impl SandboxModeEvent {
    pub fn new(mode: SandboxMode) -> Self {
        Self { mode, source: None }
    }

    /// The mode that a subagent is given by its parent.
    pub fn delegated(mode: SandboxMode) -> Self {
        Self { mode, source: Some(DELEGATION) }
    }
}

impl ApprovalPolicyEvent {
    pub fn new(policy: Policy) -> Self {
        Self { policy, source: None }
    }

    /// The policy that a subagent is given by its parent.
    pub fn delegated(policy: Policy) -> Self {
        Self { policy, source: Some(DELEGATION) }
    }
}

impl PluginEvent for SandboxModeEvent {
    const TYPE: &'static str = "sandbox/mode";
}

impl PluginEvent for ApprovalPolicyEvent {
    const TYPE: &'static str = "approval/policy";
}

impl PluginEvent for PlanModeEvent {
    const TYPE: &'static str = "plan/mode";
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::from_str;

    fn logged(event: impl PluginEvent) -> String {
        let EventData::Other(other) = event.draft().unwrap().data else { panic!("not a plugin's event") };
        format!("{} {}", other.kind, other.data)
    }

    #[test]
    fn events_are_logged_in_their_released_form() {
        assert_eq!(logged(SandboxModeEvent::new(SandboxMode::ReadOnly)), r#"sandbox/mode {"mode":"read-only"}"#);
        assert_eq!(
            logged(SandboxModeEvent::delegated(SandboxMode::WorkspaceWrite)),
            r#"sandbox/mode {"mode":"workspace-write","source":"delegation"}"#
        );
        assert_eq!(logged(ApprovalPolicyEvent::new(Policy::Ask)), r#"approval/policy {"policy":"ask"}"#);
        assert_eq!(
            logged(ApprovalPolicyEvent::delegated(Policy::Never)),
            r#"approval/policy {"policy":"never","source":"delegation"}"#
        );
        assert_eq!(logged(PlanModeEvent { active: true }), r#"plan/mode {"active":true}"#);
    }

    #[test]
    fn other_fields_are_ignored_but_an_unknown_mode_is_an_error() {
        let read = from_str::<SandboxModeEvent>(r#"{"source":{"kind":"user"},"mode":"read-only","later":1}"#);
        assert_eq!(read.unwrap().mode, SandboxMode::ReadOnly);
        assert!(from_str::<SandboxModeEvent>(r#"{"mode":"lax"}"#).is_err());
        assert!(from_str::<PlanModeEvent>("{}").is_err());
    }
}
