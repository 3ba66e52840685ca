//! The messages that pass between a parent and its children.

use crate::tree::LiveChild;
use dsh_sdk::llm::{Block, Content, Message, Role, Source};
use dsh_sdk::subagent::{Outcome, StopReason};
use dsh_sdk::{Context, Other, spill, text};
use serde_json::json;

/// A message is never pruned as a tool result is, so a child may put only this much into its parent's conversation.
const MAX_MESSAGE_BYTES: usize = 32_000;

/// Shortens a message for `parent` that is too long, and saves its whole text where the parent can read it.
pub async fn within_budget(cx: &Context, parent: &str, mut message: Message) -> Message {
    let whole = message.text();
    if whole.len() > MAX_MESSAGE_BYTES {
        let shortened = spill::shorten(cx, Some(parent), "subagent", &whole, MAX_MESSAGE_BYTES).await;
        let shortened = shortened.unwrap_or_else(|_| text::both_ends(&whole, "\n\n[Cut here.]\n\n", MAX_MESSAGE_BYTES));
        message.content.retain(|block| !matches!(block, Block::Text(_)));
        message.content.insert(0, Block::Text(shortened));
    }
    message
}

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
