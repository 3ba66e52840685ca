//! Converts the type and data of one event.

use crate::remove;
use serde_json::{Value, json};

/// The source kinds of format 4 whose messages our plugins look for, with the plugin that version 0 names for each.
const PLUGIN_SOURCES: [(&str, &str); 2] =
    [("compact-checkpoint", "compact"), ("runtime-context", "@deepseek-ai/dsh-system-prompt")];

pub fn convert(event: &mut Value) {
    let kind = event["type"].as_str().unwrap_or_default().replace("tool/ptc-", "tool/code-");
    event["type"] = kind.as_str().into();
    let Some(data) = event.get_mut("data").filter(|data| data.is_object()) else { return };
    match kind.as_str() {
        "agent-preset/selected" if data["agentPreset"] == "ptc" => data["agentPreset"] = "code".into(),
        "assistant/message" => keep(data, &["turn", "step", "message", "usage", "interrupted"]),
        "request/context" => keep(data, &["provider", "model", "contextWindow"]),
        "request/header" => {
            keep(data, &["header", "reason"]);
            keep(&mut data["header"], &["config", "adapterDefaults", "system", "tools"]);
            if !["initial", "resume"].iter().any(|reason| data["reason"] == *reason) {
                data["reason"] = "change".into();
            }
        }
        "session/end-seed" => keep(data, &[]),
        // Version 3 only added the effort. Any other new field may be a restriction, so it stays and is refused.
        "subagent/descriptor" if data["version"] == 3 => {
            data["version"] = 2.into();
            remove(data, "agentReasoningEffort");
        }
        "tool/result" if data["message"]["role"] == "tool" => wrap_result(&mut data["message"]),
        "user/message" => name_plugin(&mut data["source"]),
        _ => {}
    }
}

fn wrap_result(message: &mut Value) {
    let [id, content, is_error] = ["toolCallId", "content", "isError"].map(|key| remove(message, key));
    message["content"] =
        json!([{"type": "tool-result", "toolCallId": id, "content": content, "isError": is_error == true}]);
    message["role"] = "user".into();
}

fn name_plugin(source: &mut Value) {
    let Some(kind) = source["kind"].as_str() else { return };
    let renamed = PLUGIN_SOURCES.into_iter().find(|(name, _)| *name == kind).map(|(_, plugin)| plugin);
    if let Some(plugin) = renamed.or(kind.strip_prefix("plugin:")).map(Value::from) {
        (source["kind"], source["plugin"]) = ("plugin".into(), plugin);
    }
}

fn keep(object: &mut Value, keys: &[&str]) {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|key, _| keys.contains(&key.as_str())));
}
