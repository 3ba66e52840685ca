//! Reduces a message to what deepseek-harness knows of version 0.

use crate::fields::{edit, fill, keep, lookup, remove};
use serde_json::{Value, json};

const BLOCK_FIELDS: &[(&str, &str)] = &[
    ("image", "type attachment"),
    ("reasoning", "type text"),
    ("text", "type text"),
    ("tool-call", "type id name arguments"),
    ("tool-result", "type toolCallId content isError"),
];

const SOURCE_FIELDS: &[(&str, &str)] = &[
    ("agent-instructions", "kind form changes baseline baselineIdentity"),
    ("coordinator", "kind form senderSessionId"),
    ("goal", "kind goalId revision round"),
    ("model", "kind provider model replayState"),
    ("plugin", "kind plugin form sections summary compactionId sourceCommandId"),
    ("skill-catalog", "kind form entries update"),
    ("skill-invocation", "kind name form"),
    ("subagent-report", "kind form senderSessionId"),
    ("subagent-settled", "kind form summary senderSessionId"),
    ("tool", "kind callId"),
    ("user", "kind rpcId clientTimeZone"),
];

pub fn message(message: &mut Value) {
    keep(message, "id role content source");
    edit(message, "content", block);
    edit(message, "source", source);
}

pub fn is_known_block(block_type: &Value) -> bool {
    lookup(BLOCK_FIELDS, block_type).is_some()
}

pub fn block(part: &mut Value) {
    let Some(names) = lookup(BLOCK_FIELDS, &part["type"]) else {
        *part = json!({"type": "text", "text": format!("[{}]", part["type"].as_str().unwrap_or_default())});
        return;
    };
    keep(part, names);
    fill(part, "name");
    edit(part, "content", block);
    edit(part, "attachment", |image| keep(image, "attachmentId mediaType bytes width height name originalDimensions"));
}

fn source(source: &mut Value) {
    let Some(names) = lookup(SOURCE_FIELDS, &source["kind"]) else {
        *source = json!({"kind": "plugin", "plugin": source["kind"]});
        return;
    };
    keep(source, names);
    edit(source, "changes", |change| keep(change, "action scope path digest"));
    edit(source, "entries", |entry| keep(entry, "name description"));
    edit(source, "sections", |section| keep(section, "name text"));
    if source["kind"] == "plugin" {
        plugin_source(source);
    }
}

/// A form decides which other field a plugin's source has.
fn plugin_source(source: &mut Value) {
    let names = match source["form"].as_str() {
        Some("snapshot") if source["sections"].is_array() => "form sections",
        Some("notice") if source["summary"].is_string() => "form summary",
        Some("instructions" | "catalog" | "relay" | "recall") => "form",
        _ => "",
    };
    let unfit = ["form", "sections", "summary"].into_iter().filter(|name| !names.contains(name));
    unfit.for_each(|name| remove(source, name));
    if source["plugin"] != "compact" {
        ["compactionId", "sourceCommandId"].into_iter().for_each(|name| remove(source, name));
    }
}
