//! Reduces a message to what deepseek-harness knows of version 0. Each function returns whether it changed anything.

use crate::fields::{edit, fill, keep, lookup, object, remove_if, replace, text, text_of};
use dsh_sdk::session::format::Node;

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

pub fn message(message: &mut Node) -> bool {
    keep(message, "id role content source") | edit(message, "content", block) | edit(message, "source", source)
}

pub fn is_known_block(block_type: &str) -> bool {
    lookup(BLOCK_FIELDS, block_type).is_some()
}

pub fn block(part: &mut Node) -> bool {
    let Some(names) = lookup(BLOCK_FIELDS, text_of(part, "type")) else {
        let label = format!("[{}]", text_of(part, "type"));
        return replace(part, object([("type", text("text")), ("text", text(label))]));
    };
    let attachment = "attachmentId mediaType bytes width height name originalDimensions";
    keep(part, names)
        | fill(part, "name")
        | edit(part, "content", block)
        | edit(part, "attachment", |image| keep(image, attachment))
}

pub fn source_named(plugin: Node) -> Node {
    object([("kind", text("plugin")), ("plugin", plugin)])
}

fn source(source: &mut Node) -> bool {
    let Some(names) = lookup(SOURCE_FIELDS, text_of(source, "kind")) else {
        return replace(source, source_named(source.get("kind").cloned().unwrap_or(Node::Null)));
    };
    keep(source, names)
        | edit(source, "changes", |change| keep(change, "action scope path digest"))
        | edit(source, "entries", |entry| keep(entry, "name description"))
        | edit(source, "sections", |section| keep(section, "name text"))
        | (text_of(source, "kind") == "plugin" && plugin_source(source))
}

/// A form decides which other field a plugin's source has.
fn plugin_source(source: &mut Node) -> bool {
    let names = match text_of(source, "form") {
        "snapshot" if matches!(source.get("sections"), Some(Node::List(_))) => "form sections",
        "notice" if matches!(source.get("summary"), Some(Node::Text(_))) => "form summary",
        "instructions" | "catalog" | "relay" | "recall" => "form",
        _ => "",
    };
    let is_summary = text_of(source, "plugin") == "compact";
    remove_if(source, |name| match name {
        "form" | "sections" | "summary" => !names.contains(name),
        "compactionId" | "sourceCommandId" => !is_summary,
        _ => false,
    })
}
