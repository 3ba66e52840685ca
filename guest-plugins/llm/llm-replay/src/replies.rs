//! Finds the model's replies in the text of a log.

use dsh_sdk::llm::{Block, BlockEnd, BlockStart, CallDeltas, Chunk, Deltas, Failure, FinishReason};
use dsh_sdk::session::format::Line;
use dsh_sdk::session::{AssistantMessage, EventData, SurfaceOp};
use dsh_sdk::{Error, Result};

/// Returns one reply for each attempt at a request, including failed attempts. Only chunks are read, and assistant
/// messages that have no chunks. So a log may be written by hand, or have its seqs, times and prompts scrubbed.
pub fn parse(log: &str) -> Result<Vec<Vec<Chunk>>> {
    let mut replies = Replies::default();
    for (number, line) in (1..).zip(log.trim_start_matches('\u{feff}').split_inclusive('\n')) {
        match replies.add(line) {
            Ok(()) => {}
            Err(_) if line.trim().is_empty() || number == 1 && line.contains(r#""session""#) => {}
            Err(_) if number > 1 && !line.ends_with('\n') && !line.trim_end().ends_with('}') => break,
            Err(error) => return Err(Error { message: format!("line {number}: {error}"), ..error }),
        }
    }
    replies.end_step();
    if replies.finished.is_empty() {
        return Err(Error::new("INVALID_EVENT", "it holds no reply of a model"));
    }
    Ok(replies.finished)
}

#[derive(Default)]
struct Replies {
    finished: Vec<Vec<Chunk>>,
    open: Vec<Chunk>,
    /// Whether the next assistant message only repeats chunks.
    has_streamed: bool,
}

impl Replies {
    fn add(&mut self, line: &str) -> Result<()> {
        let line = Line::parse(dsh_portable_log::unwrap(line))?;
        match line.event_type() {
            "step/end" => self.end_step(),
            "assistant/message" if self.has_streamed => self.end_step(),
            "assistant/message" | "assistant/chunk" => match line.data()? {
                EventData::AssistantChunk(event) => self.stream(event.chunk),
                // A message that replaces others was written by a plugin, not by the model.
                _ if line.event().is_ok_and(|event| matches!(event.surface, Some(SurfaceOp::Replace(_)))) => {}
                EventData::AssistantMessage(reply) => self.finished.push(chunks_of(reply)),
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }

    fn stream(&mut self, chunk: Chunk) {
        let is_last = matches!(chunk, Chunk::Finish(_));
        self.has_streamed = true;
        self.open.push(chunk);
        if is_last {
            self.finished.push(std::mem::take(&mut self.open));
        }
    }

    fn end_step(&mut self) {
        if !self.open.is_empty() {
            self.stream(Chunk::failed(Failure::new("STREAM_CLOSED", "the recorded reply stops here")));
        }
        self.has_streamed = false;
    }
}

/// Turns a message into the chunks that a model might have streamed, word by word.
fn chunks_of(AssistantMessage { message, usage, .. }: AssistantMessage) -> Vec<Chunk> {
    let reason = if message.tool_calls().next().is_some() { FinishReason::ToolCalls } else { FinishReason::Stop };
    let mut chunks = Vec::new();
    for (index, block) in (0..).zip(message.content) {
        let (block_type, deltas) = match &block {
            Block::Text(text) => ("text", Some(Chunk::TextDeltas(words(index, text)))),
            Block::Reasoning(text) => ("reasoning", Some(Chunk::ReasoningDeltas(words(index, text)))),
            Block::ToolCall(call) => {
                let (id, name, arguments) = (call.id.clone(), Some(call.name.clone()), words(index, &call.arguments));
                ("tool-call", Some(Chunk::ToolCallDeltas(CallDeltas { id, name, arguments })))
            }
            Block::ToolResult(_) => ("tool-result", None),
            Block::Image(_) => ("image", None),
            Block::Other(other) => (other.kind.as_str(), None),
        };
        chunks.push(Chunk::BlockStart(BlockStart { index, block_type: block_type.into() }));
        chunks.extend(deltas);
        chunks.push(Chunk::BlockEnd(BlockEnd { index, block }));
    }
    chunks.extend(usage.map(Chunk::Usage));
    chunks.push(Chunk::finish(reason));
    chunks
}

fn words(index: u32, text: &str) -> Deltas {
    let mut words = text.split_inclusive(' ');
    let mut deltas = Deltas::new(index, words.next().unwrap_or_default());
    words.for_each(|word| deltas.push(word));
    deltas
}

/// Splits a chunk so that each of its deltas is in a chunk of its own.
pub fn split_deltas(chunk: Chunk) -> Vec<Chunk> {
    let Some((index, parts)) = chunk.deltas().and_then(|deltas| Some((deltas.index, deltas.split()?))) else {
        return vec![chunk];
    };
    let singles = parts.into_iter().map(|part| Deltas::new(index, part)).map(|single| match &chunk {
        Chunk::ToolCallDeltas(CallDeltas { id, name, .. }) => {
            Chunk::ToolCallDeltas(CallDeltas { id: id.clone(), name: name.clone(), arguments: single })
        }
        Chunk::ReasoningDeltas(_) => Chunk::ReasoningDeltas(single),
        _ => Chunk::TextDeltas(single),
    });
    singles.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = r#"{"type":"session","id":"{{sessionId}}"}"#;
    const SCRUBBED: &str = r#"{"type":"request/header","data":{"header":{"tools":"{{tools}}"}}}"#;
    const ROW: &str = r#"{"type":"text-chunks","data":{"turn":1,"step":1,"index":0,"dt":[0,0],"texts":["a","b","c"]}}"#;
    const STOP: &str =
        r#"{"type":"assistant/chunk","data":{"turn":1,"step":1,"chunk":{"type":"finish","reason":{"kind":"stop"}}}}"#;
    const MESSAGE: &str = concat!(
        r#"{"type":"assistant/message","data":{"turn":1,"step":1,"message":{"id":"m","role":"assistant","#,
        r#""source":{"kind":"model","provider":"p","model":"m"},"content":[{"type":"text","text":"two words"}]}}}"#
    );

    /// Returns each reply as its deltas followed by its finish reason.
    fn played(lines: &[&str]) -> Result<Vec<String>> {
        let show = |chunk: Chunk| match chunk {
            Chunk::TextDeltas(deltas) => format!("{}|", deltas.text),
            Chunk::Finish(finish) => if finish.reason == FinishReason::Stop { "stop" } else { "failed" }.into(),
            _ => String::new(),
        };
        let replies = parse(&lines.join("\r\n"))?.into_iter();
        Ok(replies.map(|reply| reply.into_iter().flat_map(split_deltas).map(show).collect()).collect())
    }

    #[test]
    fn a_reply_comes_from_its_chunks_or_else_its_message() {
        let log = [HEADER, SCRUBBED, ROW, STOP, MESSAGE, "", MESSAGE, ROW, MESSAGE, ROW, &STOP[..20]];
        assert_eq!(played(&log).unwrap(), ["a|b|c|stop", "two |words|stop", "a|b|c|failed", "a|b|c|failed"]);
    }

    #[test]
    fn a_log_that_can_not_be_played_says_why() {
        assert!(played(&[HEADER, "junk", MESSAGE]).unwrap_err().message.starts_with("line 2: not an event"));
        assert!(played(&[HEADER, SCRUBBED]).unwrap_err().message.contains("no reply"));
    }
}
