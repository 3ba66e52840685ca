//! Renders messages as plain text, which unlike calls and results may be cut anywhere.

use dsh_sdk::llm::{Block, Content, HistoryRange, Message, Role, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::text;

pub async fn read(cx: &Context, range: &HistoryRange) -> Result<String> {
    let mut text = String::new();
    range.for_each(cx, |message| text += &render(&message)).await?;
    Ok(text.replace("</transcript", "<\\/transcript"))
}

/// Returns a prefix of up to `max_bytes`. It ends at a line break, unless that would leave less than half of
/// `max_bytes`.
pub fn part(transcript: &str, max_bytes: usize) -> &str {
    let head = text::head(transcript, max_bytes);
    match head.rfind('\n') {
        Some(end) if head.len() < transcript.len() && end >= max_bytes / 2 => &head[..=end],
        _ => head,
    }
}

fn render(message: &Message) -> String {
    let speaker = match (message.role, &message.source) {
        (Role::Assistant, _) => "assistant",
        (_, Source::User) => "user",
        _ => "harness",
    };
    let blocks = message.content.iter().map(|block| match block {
        Block::Text(text) => format!("[{speaker}]\n{text}\n\n"),
        Block::ToolCall(call) => format!("[call {} to {}]\n{}\n\n", call.id, call.name, call.arguments),
        Block::ToolResult(result) => {
            let parts: Vec<&str> = result.content.iter().filter_map(Content::as_text).collect();
            format!("[result of {}]\n{}\n\n", result.call_id, parts.join("\n"))
        }
        Block::Image(_) => format!("[{speaker} shows an image]\n\n"),
        Block::Reasoning(_) | Block::Other(_) => String::new(),
    });
    blocks.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_ends_with_a_line_where_it_can() {
        let cases =
            [("abcde\nfghij", "abcde\n"), ("a\nbcdefghij", "a\nbcdefg"), ("abcde\nf", "abcde\nf"), ("一二三", "一二")];
        for (transcript, expected) in cases {
            assert_eq!(part(transcript, 8), expected);
        }
    }
}
