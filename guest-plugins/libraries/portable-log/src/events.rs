//! Reduces an event to what deepseek-harness knows of version 0. That version is frozen, so these lists never grow.

use crate::fields::{edit, fill, keep, lookup, remove};
use crate::messages::{block, is_known_block, message};
use serde_json::{Value, json};

const DATA_FIELDS: &[(&str, &str)] = &[
    ("agent-preset/selected", "agentPreset"),
    ("agent/inbox/spliced", "target start inserted removedCount outcome"),
    ("approval/asked", "id toolName callId reason"),
    ("approval/decided", "id outcome"),
    ("approval/policy", "policy source"),
    ("assistant/chunk", "turn step chunk"),
    ("assistant/message", "turn step message usage interrupted"),
    ("command/done", "commandId kind text sourceEventSeq"),
    ("command/run", "commandId name source args"),
    ("compaction/end", "compactionId turn sourceCommandId error"),
    ("compaction/prune", "shadowedRange shadowedSeqs shadowedTokenCount"),
    ("compaction/start", "compactionId turn sourceCommandId"),
    (
        "compaction/summary",
        "compactionId summary shadowedRange shadowedSeqs shadowedTokenCount provider model sourceCommandId maxTokens \
         usage rawOutput llmStreamCall",
    ),
    ("feedback/record", "text"),
    ("goal/change", "kind version operation goal roundsStarted createdAt updatedAt cleared clearedAt"),
    ("hook/invoked", "turn point dialect handlerId matcher"),
    ("hook/result", "turn point handlerId decision durationMs exitCode stderrSummary"),
    ("llm/retry", "retryId turn step provider mode policyKey retry delayMs failure maxRetries"),
    ("llm/retry-started", "retryId turn step retry"),
    ("permission/preset", "preset"),
    ("plan/mode", "active"),
    ("request/context", "provider model contextWindow"),
    ("request/header", "header reason startsSeries"),
    ("sandbox/mode", "mode source"),
    ("schedule/change", "version operation schedule id acceptedAt"),
    ("session/end-seed", ""),
    ("session/title", "title messageSeqs source"),
    ("session/title-llm-request", "titleProvider messageSeqs route system messages maxTokens"),
    ("step/end", "turn step"),
    ("step/start", "turn step"),
    ("subagent/descriptor", "mode version provider label agentProvider agentModel persona toolFilter"),
    ("todo/write", "todos"),
    ("tool-workflow/agent-end", "runId seq outcome"),
    ("tool-workflow/agent-start", "runId seq label childId phase"),
    ("tool-workflow/run-end", "runId stopReason"),
    ("tool-workflow/run-start", "runId name"),
    ("tool/call", "turn step callId name arguments"),
    ("tool/code-dispatch", "rootCallId parentCallId subCallId name arguments isError content"),
    ("tool/code-dispatch-start", "rootCallId parentCallId subCallId name arguments"),
    ("tool/result", "turn step message error meta"),
    ("turn/end", "turn reason"),
    ("turn/start", "turn"),
    ("user/message", "id role content source"),
    ("web/deepseek-search-llm-request", "endpoint apiVersion body"),
];

pub fn is_known(event_type: &str) -> bool {
    lookup(DATA_FIELDS, &event_type.into()).is_some()
}

/// Reduces the data of an event of a known type.
pub fn reduce(event_type: &str, data: &mut Value) {
    if let Some(names) = lookup(DATA_FIELDS, &event_type.into()).filter(|_| data.is_object()) {
        keep(data, names);
        reduce_data(event_type, data);
    }
}

/// Holds the seq of an unknown event. A hook's result may stand anywhere in a log, and nothing derives from it.
pub fn stand_in(event: &Value) -> Value {
    let data = json!({"turn": 0, "point": "dsh", "handlerId": event["type"], "decision": "pass", "durationMs": 0});
    json!({"type": "hook/result", "seq": event["seq"], "time": event["time"], "data": data})
}

fn reduce_data(event_type: &str, data: &mut Value) {
    match event_type {
        "agent/inbox/spliced" => edit(data, "inserted", message),
        "assistant/chunk" => edit(data, "chunk", chunk),
        "assistant/message" => {
            edit(data, "message", message);
            edit(data, "usage", usage);
        }
        "compaction/summary" => {
            edit(data, "summary", block);
            edit(data, "usage", usage);
        }
        "llm/retry" => edit(data, "failure", failure),
        "request/header" => edit(data, "header", request_header),
        "session/title-llm-request" => edit(data, "messages", |request| {
            message(request);
            edit(request, "source", |source| *source = json!({"kind": "plugin", "plugin": "dsh-session-title-llm"}));
        }),
        // Its version 3 is our version 2 with one more optional field.
        "subagent/descriptor" => {
            data["version"] = 3.into();
            fill(data, "label");
        }
        "todo/write" => edit(data, "todos", |todo| keep(todo, "content status")),
        "tool/call" | "tool/code-dispatch-start" => fill(data, "name"),
        "tool/code-dispatch" => {
            fill(data, "name");
            edit(data, "content", block);
        }
        "tool/result" => {
            edit(data, "message", message);
            edit(data, "error", |error| keep(error, "name code"));
        }
        "turn/end" => edit(data, "reason", turn_end_reason),
        "user/message" => message(data),
        _ => {}
    }
}

/// A reply must agree with its chunks, so they are reduced in the same way.
fn chunk(chunk: &mut Value) {
    edit(chunk, "block", block);
    edit(chunk, "usage", usage);
    edit(chunk, "blockType", |kind| {
        if !is_known_block(kind) {
            *kind = "text".into();
        }
    });
}

fn usage(usage: &mut Value) {
    keep(usage, "inputTokens outputTokens totalTokens cacheReadTokens cacheWriteTokens reasoningTokens");
}

fn failure(failure: &mut Value) {
    keep(failure, "message code status providerRetryAfterMs requestId");
    ["message", "code", "requestId"].into_iter().for_each(|name| fill(failure, name));
    if failure["providerRetryAfterMs"] == 0 {
        remove(failure, "providerRetryAfterMs");
    }
}

fn request_header(header: &mut Value) {
    keep(header, "config adapterDefaults system tools");
    edit(header, "config", |config| keep(config, "provider model reasoningEffort temperature maxTokens stop"));
    edit(header, "tools", |tool| keep(tool, "name description parameters"));
}

fn turn_end_reason(reason: &mut Value) {
    keep(reason, "kind reason error");
    edit(reason, "error", failure);
    edit(reason, "reason", |cause| match cause["kind"].as_str() {
        Some("hook") => keep(cause, "kind reason"),
        Some("user" | "parent" | "disposed") => keep(cause, "kind"),
        _ => *cause = json!({"kind": "legacy"}),
    });
}
