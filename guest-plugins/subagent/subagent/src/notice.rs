//! The messages that pass between a parent and its children.

use crate::tree::LiveChild;
use dsh_sdk::Other;
use dsh_sdk::llm::{Block, Content, Message, Role, Source};
use dsh_sdk::subagent::{Outcome, StopReason};
use serde_json::json;

pub fn message(source: Source, content: Vec<Content>) -> Message {
    let blocks = content.into_iter().map(|part| match part {
        Content::Text(text) => Block::Text(text),
        Content::Image(image) => Block::Image(image),
        Content::Other(other) => Block::Other(other),
    });
    Message::new(Role::User, source, blocks.collect())
}

/// Returns the source for a message that an agent wrote.
pub fn relay(kind: &str, sender: &str) -> Source {
    Source::Other(Other { kind: kind.into(), data: json!({"form": "relay", "senderSessionId": sender}).to_string() })
}

pub fn report(child: &LiveChild, mut content: Vec<Content>) -> Message {
    content.insert(0, Content::Text(format!("{} reports:\n", name(&child.id, &child.descriptor.label))));
    message(relay("subagent-report", &child.id), content)
}

pub fn settled(child: &LiveChild, outcome: &Outcome, unread: usize) -> Message {
    let advice = match unread {
        0 => String::new(),
        _ => format!("Messages left in its queue: {unread}. They run when you send it another."),
    };
    ended(&child.id, &child.descriptor.label, outcome, &advice)
}

pub fn ended(child: &str, label: &Option<String>, outcome: &Outcome, advice: &str) -> Message {
    let summary = format!("{} {}.", name(child, label), outcome.stop_reason.verb());
    let data = json!({"form": "notice", "summary": summary, "senderSessionId": child}).to_string();
    let text = [summary, advice.into(), details(outcome)].into_iter().filter(|part| !part.is_empty());
    let text = text.collect::<Vec<_>>().join("\n");
    message(Source::Other(Other { kind: "subagent-settled".into(), data }), vec![Content::Text(text)])
}

fn details(outcome: &Outcome) -> String {
    match (outcome.stop_reason, outcome.text()) {
        (StopReason::Completed, text) if text.is_empty() => "It gave no answer.".into(),
        (StopReason::Completed, text) => format!("Its answer:\n{text}"),
        _ => outcome.failure_details(),
    }
}

fn name(child: &str, label: &Option<String>) -> String {
    match label.as_deref() {
        None | Some("") => format!("Subagent {child}"),
        Some(label) => format!("Subagent {child} ({label})"),
    }
}
