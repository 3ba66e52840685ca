//! Deciding a confinement, putting commands inside it, and letting a tool ask for a wider one.

use crate::tools::Call;
pub use crate::wit::sandbox::{types::*, *};
use crate::{Error, Result, available};
use schemars::JsonSchema;
use serde::Deserialize;
use std::cell::RefCell;
use std::collections::BTreeSet;

/// The parameters with which the model asks to run one call under a wider mode. `#[serde(flatten)]` it into a tool's
/// arguments, mark [`policy::NAME`] optional in the manifest, and grant the row `call: [sandbox/policy]`.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Escalate {
    /// Only after a sandbox denial: asks the user to allow this one call under a wider mode.
    #[schemars(extend("enum" = ["workspace-write", "danger-full-access"]))]
    sandbox_permissions: Option<String>,
    /// Only with sandbox_permissions: one sentence that tells the user why.
    justification: Option<String>,
}

impl Escalate {
    /// The context to run `call` under: `cx`, or a wider one if the model asked and the user agreed. `detail` tells the
    /// user everything that would happen.
    pub async fn context(&self, cx: &Context, call: &Call, detail: impl FnOnce() -> String) -> Result<Context> {
        let Some((mode, justification)) =
            self.request(cx.sandbox_mode()).map_err(|why| Error::new("INVALID_ARGS", why))?
        else {
            return Ok(cx.clone());
        };
        if !available(policy::NAME) {
            return Err(Error::new("ESCALATION_REFUSED", "this profile has no sandbox policy to grant a wider mode"));
        }
        let escalation = Escalation {
            agent: call.agent()?.into(),
            tool_name: call.name.clone(),
            call_id: call.id.clone(),
            mode,
            justification: justification.into(),
            detail: detail(),
            extra: None,
        };
        policy::escalate(cx, escalation).await
    }

    /// Some models fill in every parameter on every call, so only a mode wider than `current` is a request.
    fn request(&self, current: SandboxMode) -> Result<Option<(SandboxMode, &str)>, &'static str> {
        fn non_blank(field: &Option<String>) -> Option<&str> {
            field.as_deref().map(str::trim).filter(|text| !text.is_empty())
        }
        match (non_blank(&self.sandbox_permissions).map(SandboxMode::from_name), non_blank(&self.justification)) {
            (None, _) => Ok(None),
            (Some(Some(mode)), _) if mode <= current => Ok(None),
            (Some(Some(mode)), Some(justification)) => Ok(Some((mode, justification))),
            (Some(None), _) => Err("`sandbox_permissions` must be workspace-write or danger-full-access"),
            (Some(_), None) => Err("`sandbox_permissions` needs a `justification`; give both or neither"),
        }
    }
}

/// The kind of access that the sandbox denied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Denial {
    File,
    Network,
    /// A refused connection: either nothing listens there, or the server runs outside the sandbox.
    Loopback,
}

impl Denial {
    /// The denial's name in `dsh:shell`.
    pub fn name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Network => "network",
            Self::Loopback => "loopback",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        [Self::File, Self::Network, Self::Loopback].into_iter().find(|denial| denial.name() == name)
    }

    /// Two lines for a tool's result: what was denied under `cx`, and how the model and the user can allow it.
    pub fn explain(self, cx: &Context) -> String {
        self.notice(cx.sandbox_mode(), available(policy::NAME))
    }

    /// Warns the user, once for each kind of denial. Otherwise only the model would learn why a task fell short.
    pub fn warn_user(self, mode: SandboxMode) {
        thread_local!(static WARNED: RefCell<BTreeSet<Denial>> = RefCell::default());
        if WARNED.with_borrow_mut(|warned| warned.insert(self)) {
            crate::warn!(
                "a call seems to have met the sandbox: {}; allow it with {}",
                self.summary(mode),
                self.flags(mode)
            );
        }
    }

    /// [`Denial::explain`] as a plain function.
    pub fn notice(self, mode: SandboxMode, can_escalate: bool) -> String {
        let (what, flags) = (self.summary(mode), self.flags(mode));
        if !can_escalate {
            return format!("[sandbox: {what}]\n[the user can allow it with {flags}]");
        }
        let wider = match (self, mode) {
            (Self::File, SandboxMode::ReadOnly) => "workspace-write (danger-full-access outside the workspace)",
            _ => "danger-full-access",
        };
        format!(
            "[sandbox: {what}]\n[if the task needs it, repeat the call with sandbox_permissions {wider} and a \
             justification to ask the user, who can also allow it with {flags}]"
        )
    }

    fn summary(self, mode: SandboxMode) -> String {
        match self {
            Self::File | Self::Network => format!("{} access denied under {} mode", self.name(), mode.name()),
            Self::Loopback => {
                format!("a server started outside the sandbox is out of reach under {} mode", mode.name())
            }
        }
    }

    /// The command-line flags that allow this access for a whole run.
    fn flags(self, mode: SandboxMode) -> &'static str {
        match (self, mode) {
            (Self::File, SandboxMode::ReadOnly) => "--permission workspace-write",
            (Self::File, _) => "--add-dir DIR or --permission danger-full-access",
            (Self::Network | Self::Loopback, _) => "--allow-net",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::{conform, of_parameters};
    use serde_json::{Value, json};

    #[derive(Deserialize, JsonSchema)]
    struct Arguments {
        #[serde(flatten)]
        escalate: Escalate,
    }

    fn requested(mut arguments: Value) -> Result<Option<SandboxMode>, String> {
        conform(&of_parameters::<Arguments>(), &mut arguments)?;
        let Arguments { escalate } = serde_json::from_value(arguments).unwrap();
        Ok(escalate.request(SandboxMode::WorkspaceWrite)?.map(|(mode, _)| mode))
    }

    #[test]
    fn only_a_wider_mode_is_an_escalation_and_it_needs_a_reason() {
        for (mode, justification, expected) in [
            (json!(null), json!(null), Ok(None)),
            (json!(""), json!(" "), Ok(None)),
            (json!("danger-full-access"), json!("why"), Ok(Some(SandboxMode::DangerFullAccess))),
            (json!("danger-full-access"), json!(""), Err("needs a `justification`")),
            (json!("workspace-write"), json!(""), Ok(None)),
            (json!(" "), json!("why"), Ok(None)),
            (json!("root"), json!("why"), Err("must be workspace-write or danger-full-access")),
        ] {
            match (requested(json!({"sandbox_permissions": mode, "justification": justification})), expected) {
                (Err(message), Err(part)) => assert!(message.contains(part), "{message}"),
                (got, expected) => assert_eq!(got, expected.map_err(String::from)),
            }
        }
    }

    #[test]
    fn a_notice_offers_escalation_only_where_it_exists() {
        let notice = |can_escalate| Denial::File.notice(SandboxMode::WorkspaceWrite, can_escalate);
        assert!(notice(true).starts_with("[sandbox: file access denied under workspace-write mode]\n"));
        assert!(notice(true).contains("sandbox_permissions") && !notice(false).contains("sandbox_permissions"));
        assert!(notice(true).contains("--add-dir") && notice(false).contains("--add-dir"));
    }
}
