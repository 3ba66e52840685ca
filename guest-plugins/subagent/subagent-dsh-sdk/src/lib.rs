//! Runs `dsh --profile sdk`, or the reference's SDK runtime, as a subagent.

use dsh_external_agent::{Dialect, Launch, Task, external_agent, failure};
use dsh_jsonrpc::message;
use dsh_sdk::prelude::*;
use dsh_sdk::subagent::StopReason;
use serde_json::{Value, json};
use std::rc::Rc;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-dsh-trusted" = true))]
struct Harness {
    #[serde(flatten)]
    launch: Launch,
    /// Without these, the child's own defaults.
    provider: Option<String>,
    model: Option<String>,
    max_tokens: Option<u64>,
}
external_agent!(Harness);

impl Dialect for Harness {
    const PROVIDER: &str = "dsh-sdk";

    fn launch(&self) -> &Launch {
        &self.launch
    }

    async fn run_turn(&'static self, task: &Rc<Task>) -> Result<StopReason> {
        let (cx, shared_task, id) = (&task.cx, task.clone(), dsh_sdk::session::new_id());
        let (own_session, last_end) = (id.clone(), std::cell::RefCell::new(Value::Null));
        let peer = task.process.connect_json_rpc(cx, move |method, params| {
            let data = &params["event"]["data"];
            match (method, params["event"]["type"].as_str()) {
                _ if params["sessionId"] != own_session => {}
                ("session.event", Some("assistant/message")) => record_answer(&shared_task, &data["message"]),
                ("session.event", Some("turn/end")) => _ = last_end.replace(data["reason"].clone()),
                ("session.status", _) if params["status"] == "idle" && !last_end.borrow().is_null() => {
                    shared_task.end(stop_reason(&last_end.borrow()));
                }
                _ => {}
            }
            Err(message::unknown_method(method))
        });
        let init_params =
            [("provider", json!(self.provider)), ("model", json!(self.model)), ("maxTokens", json!(self.max_tokens))];
        let init_params =
            init_params.into_iter().filter(|(_, value)| !value.is_null()).chain([("cwd", json!(task.cwd))]);
        peer.request(cx, "initialize", init_params.collect()).await?;
        let prompt = json!({"sessionId": id, "contentBlocks": [{"type": "text", "text": task.prompt}]});
        peer.request(cx, "session/prompt", prompt).await?;
        task.ended(&peer).await
    }
}

fn record_answer(task: &Task, message: &Value) {
    let blocks = message["content"].as_array().into_iter().flatten().filter(|block| block["type"] == "text");
    let text: String = blocks.filter_map(|block| block["text"].as_str()).collect();
    if !text.trim().is_empty() {
        task.answer.replace(text);
    }
}

fn stop_reason(turn_end: &Value) -> Result<StopReason> {
    match turn_end["kind"].as_str() {
        Some("completed") => Ok(StopReason::Completed),
        Some("aborted") => Ok(StopReason::Aborted),
        Some("max-tokens") => Ok(StopReason::MaxTokens),
        Some("blocked") => Ok(StopReason::Refusal),
        other => Err(failure(turn_end["error"]["message"].as_str().or(other))),
    }
}
