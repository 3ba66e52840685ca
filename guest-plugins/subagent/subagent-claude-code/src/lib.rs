//! Runs `claude --print` as a subagent, with `stream-json` for input and output.

use dsh_external_agent::{Dialect, Launch, Task, external_agent, failure};
use dsh_jsonrpc::framing::{Framing, Reader};
use dsh_sdk::SandboxMode;
use dsh_sdk::prelude::*;
use dsh_sdk::subagent::StopReason;
use dsh_sdk::subprocess::Output;
use dsh_sdk::subprocess::StderrTail;
use serde_json::{Value, json};
use std::rc::Rc;

/// Claude Code's modes that never wait for a person.
#[derive(Clone, Copy, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Mode {
    #[default]
    DontAsk,
    AcceptEdits,
    Plan,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-dsh-trusted" = true))]
struct ClaudeCode {
    #[serde(flatten)]
    launch: Launch,
    /// Under a read-only parent it is always `plan`.
    #[serde(default)]
    permission_mode: Mode,
}
external_agent!(ClaudeCode);

impl Dialect for ClaudeCode {
    const PROVIDER: &str = "claude-code";

    fn launch(&self) -> &Launch {
        &self.launch
    }

    async fn run_turn(&'static self, task: &Rc<Task>) -> Result<StopReason> {
        let (cx, child) = (&task.cx, &task.process.child);
        let mode = if task.mode == SandboxMode::ReadOnly { Mode::Plan } else { self.permission_mode };
        // A failed write is ignored: if the program has exited, the loop below reports why.
        let send = async |message| _ = child.write(cx, Framing::Lines.wrap(&message).into()).await;
        let request = json!({"subtype": "set_permission_mode", "mode": mode});
        send(json!({"type": "control_request", "request_id": "mode", "request": request})).await;
        let (mut reader, mut stderr) = (Reader::new(Framing::Lines), StderrTail::default());
        loop {
            for output in child.next(cx).await? {
                let messages = match output {
                    Output::Stdout(bytes) => reader.feed(&bytes.to_vec()).map_err(|junk| failure(Some(junk)))?,
                    Output::Stderr(bytes) => {
                        stderr.push(&bytes);
                        continue;
                    }
                    Output::Exit(status) => {
                        return Err(failure(Some(
                            format!("it ended with {}. {}", status.describe(), stderr.text()).trim(),
                        )));
                    }
                };
                for message in messages {
                    match message["type"].as_str() {
                        // The prompt is sent only once the program has confirmed the mode.
                        Some("control_response") if message["response"]["subtype"] == "success" => {
                            send(json!({"type": "user", "message": {"role": "user", "content": task.prompt}})).await;
                        }
                        Some("control_response") => return Err(failure(message["response"]["error"].as_str())),
                        Some("result") => return handle_result(task, &message),
                        _ => {}
                    }
                }
            }
        }
    }
}

fn handle_result(task: &Task, result: &Value) -> Result<StopReason> {
    let text = result["result"].as_str();
    if result["is_error"] == true || result["subtype"] != "success" {
        return Err(failure(text.or(result["errors"][0].as_str()).or(result["subtype"].as_str())));
    }
    task.answer.replace(text.unwrap_or_default().into());
    Ok(StopReason::Completed)
}
