//! Reduces an event to what deepseek-harness knows of version 0. That version is frozen, so these lists never grow.

use crate::fields::{edit, fill, keep, lookup, number, object, remove_if, replace, set, text, text_of};
use crate::messages::{block, is_known_block, message, source_named};
use dsh_sdk::session::format::Node;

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
    lookup(DATA_FIELDS, event_type).is_some()
}

/// Reduces the data of an event of a known type, and returns whether that changed it.
pub fn reduce(event_type: &str, data: &mut Node) -> bool {
    let names = lookup(DATA_FIELDS, event_type).filter(|_| matches!(data, Node::Object(_)));
    names.is_some_and(|names| keep(data, names) | reduce_data(event_type, data))
}

/// Holds the seq of an unknown event. A hook's result may stand anywhere in a log, and nothing derives from it.
pub fn stand_in<'a>(event: &Node<'a>) -> Node<'a> {
    let [event_type, seq, time] = ["type", "seq", "time"].map(|name| event.get(name).cloned().unwrap_or(Node::Null));
    let data = [
        ("turn", number(0)),
        ("point", text("dsh")),
        ("handlerId", event_type),
        ("decision", text("pass")),
        ("durationMs", number(0)),
    ];
    object([("type", text("hook/result")), ("seq", seq), ("time", time), ("data", object(data))])
}

fn reduce_data(event_type: &str, data: &mut Node) -> bool {
    match event_type {
        "agent/inbox/spliced" => edit(data, "inserted", message),
        "assistant/chunk" => edit(data, "chunk", chunk),
        "assistant/message" => edit(data, "message", message) | edit(data, "usage", usage),
        "compaction/summary" => edit(data, "summary", block) | edit(data, "usage", usage),
        "llm/retry" => edit(data, "failure", failure),
        "request/header" => edit(data, "header", request_header),
        "session/title-llm-request" => edit(data, "messages", |request| {
            let titles = |source: &mut Node| replace(source, source_named(text("dsh-session-title-llm")));
            message(request) | edit(request, "source", titles)
        }),
        // Its version 3 is our version 2 with one more optional field.
        "subagent/descriptor" => set(data, "version", number(3)) | fill(data, "label"),
        "todo/write" => edit(data, "todos", |todo| keep(todo, "content status")),
        "tool/call" | "tool/code-dispatch-start" => fill(data, "name"),
        "tool/code-dispatch" => fill(data, "name") | edit(data, "content", block),
        "tool/result" => edit(data, "message", message) | edit(data, "error", |error| keep(error, "name code")),
        "turn/end" => edit(data, "reason", turn_end_reason),
        "user/message" => message(data),
        _ => false,
    }
}

/// A reply must agree with its chunks, so they are reduced in the same way.
fn chunk(chunk: &mut Node) -> bool {
    edit(chunk, "block", block)
        | edit(chunk, "usage", usage)
        | edit(chunk, "blockType", |kind| !kind.text().is_some_and(is_known_block) && replace(kind, text("text")))
}

fn usage(usage: &mut Node) -> bool {
    keep(usage, "inputTokens outputTokens totalTokens cacheReadTokens cacheWriteTokens reasoningTokens")
}

fn failure(failure: &mut Node) -> bool {
    let has_no_delay = failure.get("providerRetryAfterMs") == Some(&number(0));
    keep(failure, "message code status providerRetryAfterMs requestId")
        | fill(failure, "message")
        | fill(failure, "code")
        | fill(failure, "requestId")
        | remove_if(failure, |name| has_no_delay && name == "providerRetryAfterMs")
}

fn request_header(header: &mut Node) -> bool {
    keep(header, "config adapterDefaults system tools")
        | edit(header, "config", |config| keep(config, "provider model reasoningEffort temperature maxTokens stop"))
        | edit(header, "tools", |tool| keep(tool, "name description parameters"))
}

fn turn_end_reason(reason: &mut Node) -> bool {
    keep(reason, "kind reason error")
        | edit(reason, "error", failure)
        | edit(reason, "reason", |cause| match text_of(cause, "kind") {
            "hook" => keep(cause, "kind reason"),
            "user" | "parent" | "disposed" => keep(cause, "kind"),
            _ => replace(cause, object([("kind", text("legacy"))])),
        })
}
