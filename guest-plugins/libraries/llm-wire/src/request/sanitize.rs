//! Converts parts of a message to forms that every server accepts.

use dsh_sdk::llm::{Block, Content, Image};
use serde_json::{Map, Value, json};
use std::borrow::Cow;

/// Whether `id` has at most `limit` characters, all of which every server accepts in an id.
pub fn is_plain_id(id: &str, limit: usize) -> bool {
    id.len() <= limit && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}

pub fn sanitize_name(name: &str) -> String {
    let plain = name.chars().take(64).map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
    if name.is_empty() { "unnamed".into() } else { plain.collect() }
}

/// Makes the arguments a JSON object. Many servers parse earlier arguments, and would refuse every later request over
/// one bad call.
pub fn sanitize_arguments(arguments: &str) -> Cow<'_, str> {
    match serde_json::from_str::<Map<String, Value>>(arguments) {
        Ok(_) => arguments.into(),
        Err(_) if arguments.trim().is_empty() => "{}".into(),
        Err(_) => json!({"invalid_arguments": arguments}).to_string().into(),
    }
}

pub fn block_text(block: &Block) -> Cow<'_, str> {
    match block {
        Block::Text(text) => text.into(),
        Block::Image(image) => image_placeholder(image).into(),
        Block::Other(other) => placeholder(&other.kind).into(),
        Block::Reasoning(_) | Block::ToolCall(_) | Block::ToolResult(_) => "".into(),
    }
}

pub fn content_text(content: &Content) -> Cow<'_, str> {
    match content {
        Content::Text(text) => text.into(),
        Content::Image(image) => image_placeholder(image).into(),
        Content::Other(other) => placeholder(&other.kind).into(),
    }
}

fn image_placeholder(image: &Image) -> String {
    let name = image.name.as_ref().unwrap_or(&image.media_type);
    format!("[Image {name}, {}x{}]", image.width, image.height)
}

fn placeholder(what: &str) -> String {
    format!("[Not shown: content of the type {what}]")
}
