//! The parameters with which the model asks for more than the sandbox allows.

use super::{Escalation, policy};
use crate::tools::Call;
use crate::{Context, Error, Result, SandboxMode, available, extra};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

/// The parameters with which the model asks to run one call under a wider mode. `#[serde(flatten)]` it into a tool's
/// arguments, mark [`policy::NAME`] optional in the manifest, and grant the row `call: [sandbox/policy]`.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Escalate {
    /// Only after a sandbox denial: asks the user to allow this one call under a wider mode.
    #[schemars(extend("enum" = ["workspace-write", "danger-full-access"]))]
    sandbox_permissions: Option<String>,
    /// Only with a sandbox_ parameter: one sentence that tells the user why.
    justification: Option<String>,
}

/// Like [`Escalate`], for a tool that runs a command. The model can also ask for single hosts and paths.
#[derive(Default, Deserialize, JsonSchema)]
pub struct EscalateCommand {
    /// Only after a sandbox denial: asks the user to open these hosts or absolute paths.
    sandbox_allow: Option<Vec<String>>,
    #[serde(flatten)]
    escalate: Escalate,
}

impl Escalate {
    /// The context to run `call` under: `cx`, or a wider one if the model asked and the user agreed. `detail` tells the
    /// user everything that would happen.
    pub async fn context(&self, cx: &Context, call: &Call, detail: impl FnOnce() -> String) -> Result<Context> {
        self.widen(cx, call, &[], json!({}), detail).await
    }

    /// Like [`Escalate::context`], for a call that changes only the file at `path`. Where opening that file is enough,
    /// the user is asked for no more.
    pub async fn context_for_file(
        &self,
        cx: &Context,
        call: &Call,
        path: &str,
        detail: impl FnOnce() -> String,
    ) -> Result<Context> {
        self.widen(cx, call, &[], json!({"file": path}), detail).await
    }

    async fn widen(
        &self,
        cx: &Context,
        call: &Call,
        allow: &[&str],
        extra: Value,
        detail: impl FnOnce() -> String,
    ) -> Result<Context> {
        let request = self.request(cx.sandbox_mode(), allow).map_err(|why| Error::new("INVALID_ARGS", why))?;
        let Some((mode, justification)) = request else { return Ok(cx.clone()) };
        let mut escalation = Escalation { mode, extra: Some(extra.to_string()), ..of(call, justification, detail())? };
        extra::set(&mut escalation.extra, "arguments", call.arguments.as_str());
        if !allow.is_empty() {
            extra::set(&mut escalation.extra, "allow", allow);
        }
        submit(cx, escalation).await
    }

    /// Some models fill in every parameter on every call, so only a mode wider than `current` is a request.
    fn request(&self, current: SandboxMode, allow: &[&str]) -> Result<Option<(SandboxMode, &str)>, &'static str> {
        fn non_blank(field: &Option<String>) -> Option<&str> {
            field.as_deref().map(str::trim).filter(|text| !text.is_empty())
        }
        let mode = non_blank(&self.sandbox_permissions).map_or(Some(current), SandboxMode::from_name);
        let mode = mode.ok_or("`sandbox_permissions` must be workspace-write or danger-full-access")?.max(current);
        match non_blank(&self.justification) {
            _ if mode == current && allow.is_empty() => Ok(None),
            _ if mode == SandboxMode::DangerFullAccess && !allow.is_empty() => {
                Err("give `sandbox_allow` or danger-full-access, not both; prefer `sandbox_allow`")
            }
            Some(justification) => Ok(Some((mode, justification))),
            None if allow.is_empty() => Err("`sandbox_permissions` needs a `justification`; give both or neither"),
            None => Err("`sandbox_allow` needs a `justification`; give both or neither"),
        }
    }
}

impl EscalateCommand {
    /// Like [`Escalate::context`]. The user may have a yes remembered for every later call with the same `command`.
    pub async fn context(&self, cx: &Context, call: &Call, command: impl FnOnce() -> String) -> Result<Context> {
        let is_closed = |entry: &&str| {
            let is_open = |to: crate::Confinement| to.network && !entry.starts_with(['/', '~']);
            !entry.is_empty()
                && cx.sandbox_mode() != SandboxMode::DangerFullAccess
                && !cx.confinement().is_some_and(is_open)
        };
        let allow = Vec::from_iter(self.sandbox_allow.iter().flatten().map(|entry| entry.trim()).filter(is_closed));
        self.escalate.widen(cx, call, &allow, json!({"isCommand": true}), command).await
    }
}

/// Returns `cx` with `host` open, if the user allows that. The plugin needs what [`Escalate`] needs.
pub async fn ask_for_host(cx: &Context, call: &Call, host: &str, why: &str, detail: &str) -> Result<Context> {
    let extra = Some(json!({"allow": [host]}).to_string());
    submit(cx, Escalation { extra, ..of(call, why, detail.into())? }).await
}

/// An escalation that asks for nothing yet.
fn of(call: &Call, justification: &str, detail: String) -> Result<Escalation> {
    Ok(Escalation {
        agent: call.agent()?.into(),
        tool_name: call.name.clone(),
        call_id: call.id.clone(),
        mode: SandboxMode::ReadOnly,
        justification: justification.into(),
        detail,
        extra: None,
    })
}

async fn submit(cx: &Context, escalation: Escalation) -> Result<Context> {
    if !available(policy::NAME) {
        return Err(Error::new("ESCALATION_REFUSED", "this profile has no sandbox policy to allow more"));
    }
    policy::escalate(cx, escalation).await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::{conform, of_parameters};

    #[derive(Deserialize, JsonSchema)]
    struct Arguments {
        #[serde(flatten)]
        escalate: Escalate,
    }

    fn requested(mut arguments: Value, allow: &[&str]) -> Result<Option<SandboxMode>, String> {
        conform(&of_parameters::<Arguments>(), &mut arguments)?;
        let Arguments { escalate } = serde_json::from_value(arguments).unwrap();
        Ok(escalate.request(SandboxMode::WorkspaceWrite, allow)?.map(|(mode, _)| mode))
    }

    #[test]
    fn only_asking_for_more_is_an_escalation_and_it_needs_a_reason() {
        let (full, host) = (json!("danger-full-access"), &["pypi.org"][..]);
        for (mode, allow, justification, expected) in [
            (json!(null), &[][..], json!(null), Ok(None)),
            (json!(""), &[], json!(" "), Ok(None)),
            (full.clone(), &[], json!("why"), Ok(Some(SandboxMode::DangerFullAccess))),
            (full.clone(), &[], json!(""), Err("needs a `justification`")),
            (json!("workspace-write"), &[], json!(""), Ok(None)),
            (json!(" "), &[], json!("why"), Ok(None)),
            (json!("root"), &[], json!("why"), Err("must be workspace-write or danger-full-access")),
            (json!(null), host, json!("why"), Ok(Some(SandboxMode::WorkspaceWrite))),
            (json!(null), host, json!(null), Err("`sandbox_allow` needs a `justification`")),
            (full, host, json!("why"), Err("not both")),
        ] {
            match (requested(json!({"sandbox_permissions": mode, "justification": justification}), allow), expected) {
                (Err(message), Err(part)) => assert!(message.contains(part), "{message}"),
                (got, expected) => assert_eq!(got, expected.map_err(String::from)),
            }
        }
    }
}
