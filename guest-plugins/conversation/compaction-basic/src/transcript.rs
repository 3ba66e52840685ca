//! Messages as plain text, which unlike calls and results may be cut anywhere.

use dsh_sdk::llm::{self, Block, Content, HistoryRange, Message, Role, Source};
use dsh_sdk::prelude::*;

pub async fn read(cx: &Context, range: &HistoryRange) -> Result<String> {
    let (mut text, mut start) = (String::new(), range.start);
    while start < range.end {
        let messages = llm::history::read(&range.source, cx, start, range.end).await?;
        text.extend(messages.iter().map(render));
        start += messages.len() as u32;
    }
    Ok(text.replace("</transcript", "<\\/transcript"))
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
