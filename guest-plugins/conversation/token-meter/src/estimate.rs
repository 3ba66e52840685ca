//! Estimates token counts without a tokenizer.

use dsh_sdk::llm::{Block, Content, Image, Message, ToolSchema};
use dsh_sdk::session::RequestHeader;

/// The tokens that a provider's template adds around a message, a block or a tool.
const OVERHEAD: u64 = 4;
const PIXELS_PER_TOKEN: u64 = 750;

/// The longer a character is in UTF-8, the rarer it is in a vocabulary. A token holds about four ASCII characters,
/// two Cyrillic ones, one CJK one, or half an emoji.
fn text(text: &str) -> u64 {
    let quarters = |byte: u8| match byte {
        0x00..=0x7f => 1,
        0x80..=0xbf => 0,
        0xc0..=0xdf => 2,
        0xe0..=0xef => 4,
        0xf0.. => 8,
    };
    let quarters: u64 = if text.is_ascii() { text.len() as u64 } else { text.bytes().map(quarters).sum() };
    quarters.div_ceil(4)
}

fn image(image: &Image) -> u64 {
    (u64::from(image.width) * u64::from(image.height)).div_ceil(PIXELS_PER_TOKEN)
}

fn content(content: &Content) -> u64 {
    match content {
        Content::Text(body) => text(body),
        Content::Image(picture) => image(picture),
        Content::Other(other) => text(&other.data),
    }
}

fn block(block: &Block) -> u64 {
    match block {
        Block::Text(body) | Block::Reasoning(body) => text(body),
        Block::ToolCall(call) => text(&call.name) + text(&call.arguments),
        Block::ToolResult(result) => result.content.iter().map(|part| OVERHEAD + content(part)).sum(),
        Block::Image(picture) => image(picture),
        Block::Other(other) => text(&other.data),
    }
}

pub fn message(message: &Message) -> u64 {
    OVERHEAD + message.content.iter().map(|part| OVERHEAD + block(part)).sum::<u64>()
}

pub fn header(header: &RequestHeader) -> u64 {
    let tools = ToolSchema::list(&header.tools).unwrap_or_default();
    let tools = tools.iter().flat_map(|tool| [&*tool.name, &tool.description, tool.parameters.get()]);
    header.system.as_deref().into_iter().chain(tools).map(|part| OVERHEAD + text(part)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn non_latin_scripts_cost_more_per_character() {
        let cases =
            [("", 0), ("abcde", 2), ("привет", 3), ("上下文窗口", 5), ("こんにちは", 5), ("한국어", 3), ("🙂 ok", 3)];
        for (sample, tokens) in cases {
            assert_eq!(text(sample), tokens, "{sample}");
        }
    }
}
