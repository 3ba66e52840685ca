//! Subagents that speak the Agent Client Protocol. They get neither files nor terminals from their parent.

use dsh_external_agent::{Dialect, Launch, Task, external_agent, failure};
use dsh_jsonrpc::message;
use dsh_sdk::prelude::*;
use dsh_sdk::subagent::StopReason;
use serde_json::{Value, json};
use std::rc::Rc;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Permission {
    #[default]
    Reject,
    Allow,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-dsh-trusted" = true))]
struct Acp {
    #[serde(flatten)]
    launch: Launch,
    /// The answer to each request for permission. Under a read-only parent it is always `reject`.
    #[serde(default)]
    permission: Permission,
}
external_agent!(Acp);

impl Dialect for Acp {
    const PROVIDER: &str = "acp";

    fn launch(&self) -> &Launch {
        &self.launch
    }

    async fn run_turn(&'static self, task: &Rc<Task>) -> Result<StopReason> {
        let allows = self.permission == Permission::Allow && task.mode != dsh_sdk::SandboxMode::ReadOnly;
        let (cx, shared_task, is_stale) = (&task.cx, task.clone(), std::cell::Cell::new(false));
        let peer = task.process.connect_json_rpc(cx, move |method, params| {
            match (method, params["update"]["sessionUpdate"].as_str()) {
                ("session/request_permission", _) => return Ok(answer_permission_request(params, allows)),
                ("session/update", Some("agent_message_chunk")) => {
                    let mut answer = shared_task.answer.borrow_mut();
                    if is_stale.take() {
                        answer.clear();
                    }
                    answer.push_str(params["update"]["content"]["text"].as_str().unwrap_or_default());
                }
                // Text that precedes a tool call is not part of the final answer.
                ("session/update", Some("tool_call")) => is_stale.set(true),
                _ => {}
            }
            Err(message::unknown_method(method))
        });
        let initialized =
            peer.request(cx, "initialize", json!({"protocolVersion": 1, "clientCapabilities": {}})).await?;
        if initialized["protocolVersion"] != 1 {
            return Err(failure(Some(&format!("it speaks version {} of ACP, not 1", initialized["protocolVersion"]))));
        }
        let session = peer.request(cx, "session/new", json!({"cwd": task.cwd, "mcpServers": []})).await?;
        let prompt = json!({"sessionId": session["sessionId"], "prompt": [{"type": "text", "text": task.prompt}]});
        Ok(match peer.request(cx, "session/prompt", prompt).await?["stopReason"].as_str() {
            Some("end_turn") => StopReason::Completed,
            Some("cancelled") => StopReason::Aborted,
            Some("max_tokens") => StopReason::MaxTokens,
            Some("refusal") => StopReason::Refusal,
            other => return Err(failure(other)),
        })
    }
}

/// Answers a request for permission. It never picks an option that the agent would remember.
fn answer_permission_request(request: &Value, allows: bool) -> Value {
    let kind = if allows { "allow_once" } else { "reject_once" };
    match request["options"].as_array().into_iter().flatten().find(|option| option["kind"] == kind) {
        Some(option) => json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}}),
        None => json!({"outcome": {"outcome": "cancelled"}}),
    }
}
