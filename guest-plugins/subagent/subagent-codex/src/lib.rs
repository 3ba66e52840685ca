//! Runs `codex app-server` as a subagent. Each task gets a Codex thread that is not stored.

use dsh_external_agent::{Dialect, Launch, Task, external_agent, failure};
use dsh_jsonrpc::message;
use dsh_sdk::prelude::*;
use dsh_sdk::subagent::StopReason;
use serde_json::{Value, json};
use std::rc::Rc;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-dsh-trusted" = true))]
struct Codex {
    #[serde(flatten)]
    launch: Launch,
}
external_agent!(Codex);

impl Dialect for Codex {
    const PROVIDER: &str = "codex";

    fn launch(&self) -> &Launch {
        &self.launch
    }

    async fn run_turn(&'static self, task: &Rc<Task>) -> Result<StopReason> {
        let (cx, shared_task, own_thread) = (&task.cx, task.clone(), Rc::new(std::cell::OnceCell::new()));
        let thread = own_thread.clone();
        let peer = task.process.connect_json_rpc(cx, move |method, params| {
            match method {
                _ if method.ends_with("/requestApproval") => return Ok(json!({"decision": "decline"})),
                // Codex's own subagents have threads too, and their notifications are ignored.
                _ if own_thread.get() != Some(&params["threadId"]) => {}
                "item/completed" if params["item"]["type"] == "agentMessage" => {
                    shared_task.answer.replace(params["item"]["text"].as_str().unwrap_or_default().into());
                }
                "turn/completed" => shared_task.end(stop_reason(&params["turn"])),
                _ => {}
            }
            Err(message::unknown_method(method))
        });
        peer.request(cx, "initialize", json!({"clientInfo": {"name": "dsh", "version": env!("CARGO_PKG_VERSION")}}))
            .await?;
        peer.notify("initialized", json!({}));
        // Codex's sandbox modes have the same names as ours.
        let thread_params =
            json!({"cwd": task.cwd, "ephemeral": true, "approvalPolicy": "never", "sandbox": task.mode.name()});
        let started = peer.request(cx, "thread/start", thread_params).await?;
        let input = json!([{"type": "text", "text": task.prompt, "text_elements": []}]);
        let id = thread.get_or_init(|| started["thread"]["id"].clone());
        peer.request(cx, "turn/start", json!({"threadId": id, "input": input})).await?;
        task.ended(&peer).await
    }
}

fn stop_reason(turn: &Value) -> Result<StopReason> {
    match turn["status"].as_str() {
        Some("completed") => Ok(StopReason::Completed),
        Some("interrupted") => Ok(StopReason::Aborted),
        other => Err(failure(turn["error"]["message"].as_str().or(other))),
    }
}
