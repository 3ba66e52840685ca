//! Helpers for the native tests of a protocol.

use crate::reply::Decoder;
use crate::request::{self, Prefix, Reasoning, Transcript};
use crate::{Encoding, EventParser};
use dsh_sdk::llm::*;

pub fn message(role: Role, content: Vec<Block>) -> Message {
    Message { id: "m".into(), role, content, source: Source::User, extra: None }
}

pub fn user(text: &str) -> Message {
    message(Role::User, vec![Block::Text(text.into())])
}

pub fn call(id: &str, name: &str, arguments: &str) -> Block {
    Block::ToolCall(ToolCallBlock { id: id.into(), name: name.into(), arguments: arguments.into() })
}

pub fn calls(ids: &[&str]) -> Message {
    message(Role::Assistant, ids.iter().map(|id| call(id, "read", "{}")).collect())
}

pub fn result(id: &str, text: &str) -> Message {
    let block = ToolResultBlock { call_id: id.into(), content: vec![Content::Text(text.into())], is_error: false };
    message(Role::User, vec![Block::ToolResult(block)])
}

/// Builds a request to the model `m` of the provider `p`.
pub fn request(messages: &[Message]) -> Request {
    Request {
        config: CallConfig::new("p", "m"),
        system: None,
        tools: dsh_sdk::llm::NO_TOOLS.into(),
        history: None,
        messages: messages.into(),
        session: None,
        purpose: None,
        extra: None,
    }
}

/// Returns the body of `request`, whose own messages follow `history`. On the way it makes a request after each message
/// of the history, and checks that reusing the start of the last body changes nothing.
pub fn encode<E: Encoding>(
    encoding: E,
    history: &[Message],
    request: &Request,
    options: &E::Options,
    reasoning: Reasoning,
) -> String {
    let (mut transcript, mut prefix, mut body) = (Transcript::new(encoding), Prefix::default(), String::new());
    let (images, other) = (Default::default(), Request { system: Some("other".into()), ..self::request(&[]) });
    for (count, message) in [None].into_iter().chain(history.iter().map(Some)).enumerate() {
        message.into_iter().for_each(|message| transcript.push(message, reasoning, &images));
        let request = if count % 5 == 4 && count < history.len() { &other } else { request };
        let [end, whole] = [&mut prefix, &mut Prefix::default()].map(|prefix| {
            request::encode(request, &mut transcript, options, reasoning, &images, prefix).expect("its tools are valid")
        });
        let [end_text, whole] = [&end, &whole].map(|json| str::from_utf8(&json.bytes).expect("JSON is text"));
        body.replace_range(end.skipped.., end_text);
        assert_eq!(body, whole);
    }
    body
}

/// Returns the chunks of a body that arrives in these parts and then ends cleanly.
pub fn decode<'a>(parser: impl EventParser, parts: impl IntoIterator<Item = &'a [u8]>) -> Vec<Chunk> {
    let (mut decoder, mut chunks) = (Decoder::new(parser), Vec::new());
    for part in parts.into_iter().map(Some).chain([None]) {
        let outcome = if let Some(bytes) = part { decoder.feed(bytes) } else { decoder.end() };
        chunks.extend(decoder.take_chunks());
        chunks.extend(outcome.err().map(Chunk::failed));
        if matches!(chunks.last(), Some(Chunk::Finish(_))) {
            return chunks;
        }
    }
    panic!("no finish in {chunks:?}")
}

/// Assembles `chunks` into the reply that would be logged for the model `m` of the provider `p`.
pub fn assemble(chunks: &[Chunk]) -> Message {
    let blocks = chunks.iter().filter_map(|chunk| if let Chunk::BlockEnd(end) = chunk { Some(end) } else { None });
    let Some(Chunk::Finish(Finish { replay_state, .. })) = chunks.last().cloned() else { panic!("no finish") };
    let source = Source::Model(ModelSource { provider: "p".into(), model: "m".into(), replay_state, extra: None });
    Message { source, ..message(Role::Assistant, blocks.map(|end| end.block.clone()).collect()) }
}

/// Summarizes the ended blocks and the finish reason in one string.
pub fn outline(chunks: &[Chunk]) -> String {
    let parts = chunks.iter().filter_map(|chunk| match chunk {
        Chunk::BlockEnd(end) => Some(match &end.block {
            Block::Text(text) => text.clone(),
            Block::Reasoning(text) => format!("({text})"),
            Block::ToolCall(call) => {
                format!("{}:{}{}", call.id.replace("call_00000000_", "#"), call.name, call.arguments)
            }
            other => panic!("{other:?}"),
        }),
        Chunk::Finish(finish) => Some(match &finish.reason {
            FinishReason::Stop => "stop".into(),
            FinishReason::ToolCalls => "calls".into(),
            FinishReason::MaxTokens => "length".into(),
            FinishReason::Error(failure) => failure.code.clone(),
            other => panic!("{other:?}"),
        }),
        _ => None,
    });
    parts.collect::<Vec<_>>().join(" ")
}
