//! Arranges messages as strict servers require, whatever the history holds: every call has its own id and is directly
//! followed by exactly one result. Bytes that were written never change, so a server's prefix cache keeps working.

use super::sanitize::{block_text, content_text, sanitize_arguments, sanitize_name};
use super::tools::Tools;
use super::{Encoding, ImageData, Json, Reasoning};
use dsh_sdk::llm::{Block, Message, Role, ToolCallBlock, ToolResultBlock};
use std::collections::BTreeSet;

const NO_RESULT: &str = "Error: no result was recorded, so this call may or may not have run.";
const IMAGE_NOT_SHOWN: &str = "[The image can't be shown to this model.]";

#[derive(Clone)]
pub struct Transcript<E> {
    pub tools: Tools,
    encoding: E,
    count: u32,
    written: Json,
    used_ids: BTreeSet<String>,
    unanswered: Vec<Call>,
    /// Messages that came between a call and its result. They are written after the result.
    deferred: Vec<Input>,
}

#[derive(Clone)]
enum Input {
    Text(Role, String),
    Image { media_type: String, data: String },
}

impl Input {
    fn write(&self, encoding: &mut impl Encoding, out: &mut Json) {
        match self {
            Self::Text(role, text) => encoding.text(out, *role, text),
            Self::Image { media_type, data } => encoding.image(out, media_type, data),
        }
    }
}

/// A tool call as it is sent to the server.
#[derive(Clone)]
pub struct Call {
    logged_id: String,
    pub id: String,
    pub name: String,
    /// A JSON object.
    pub arguments: String,
}

impl<E: Encoding> Transcript<E> {
    pub(crate) fn new(encoding: E) -> Self {
        let (tools, unanswered, deferred) = Default::default();
        Self { tools, encoding, count: 0, written: Json::default(), used_ids: BTreeSet::new(), unanswered, deferred }
    }

    pub fn encoding(&self) -> &E {
        &self.encoding
    }

    /// How many messages were pushed.
    pub(crate) fn count(&self) -> u32 {
        self.count
    }

    pub(crate) fn size(&self) -> usize {
        self.written.end() + self.tools.field().len()
    }

    /// How many bytes of the messages are the same in every body from now on.
    pub(crate) fn settled(&self) -> usize {
        self.encoding.settled(self.written.end())
    }

    pub(crate) fn push(&mut self, message: &Message, reasoning: Reasoning, images: &ImageData) {
        self.count += 1;
        let results = message.content.iter().filter_map(|block| match block {
            Block::ToolResult(result) => Some(result),
            _ => None,
        });
        let answered = results.map(|result| self.push_result(result)).count();
        if message.role == Role::Assistant {
            self.end_results();
            self.unanswered = message.tool_calls().map(|call| self.sanitize(call, message)).collect();
            return self.encoding.reply(&mut self.written, message, &self.unanswered, reasoning);
        }
        let text: String = message.content.iter().map(block_text).collect();
        if answered == 0 || !text.is_empty() {
            self.push_input(Input::Text(message.role, text));
        }
        // Images are sent as user messages, since few servers accept an image in a tool's result.
        for image in message.images() {
            self.push_input(match images.0.get(&image.attachment_id) {
                Some((media_type, data)) => Input::Image { media_type: media_type.clone(), data: data.clone() },
                None => Input::Text(Role::User, IMAGE_NOT_SHOWN.into()),
            });
        }
    }

    /// Writes the messages from the offset `from` on, and a placeholder for each result that is still missing. Returns
    /// the state of the encoding after that.
    pub fn write(&self, out: &mut Json, from: usize) -> E {
        let mut encoding = self.encoding.clone();
        // Space for the rest of the body is reserved too, so that a long history is copied only once.
        out.bytes.reserve(self.size() - from + 1024);
        out.raw(&self.written.bytes[from..]);
        write_missing(&mut encoding, out, &self.unanswered, &self.deferred);
        encoding
    }

    fn push_input(&mut self, input: Input) {
        if self.unanswered.is_empty() {
            input.write(&mut self.encoding, &mut self.written);
        } else {
            self.deferred.push(input);
        }
    }

    fn push_result(&mut self, result: &ToolResultBlock) {
        let text: String = result.content.iter().map(content_text).collect();
        let text = if text.trim().is_empty() { "(no output)" } else { &text };
        let Some(found) = self.unanswered.iter().position(|call| call.logged_id == result.call_id) else {
            return self.push_input(Input::Text(
                Role::User,
                format!("[Output of an earlier tool call, {}]\n{text}", result.call_id),
            ));
        };
        self.encoding.result(&mut self.written, &self.unanswered.remove(found), text, result.is_error);
        if self.unanswered.is_empty() {
            self.end_results();
        }
    }

    fn end_results(&mut self) {
        write_missing(&mut self.encoding, &mut self.written, &self.unanswered, &self.deferred);
        self.unanswered.clear();
        self.deferred.clear();
    }

    /// The id depends only on earlier messages, so it is the same in every request.
    fn sanitize(&mut self, call: &ToolCallBlock, from: &Message) -> Call {
        let mut id = self.encoding.call_id(&call.id, from).unwrap_or_default().to_owned();
        let mut number = self.used_ids.len();
        while id.is_empty() || !self.used_ids.insert(id.clone()) {
            id = self.encoding.make_id(number);
            number += 1;
        }
        let arguments = sanitize_arguments(&call.arguments).into_owned();
        Call { logged_id: call.id.clone(), id, name: sanitize_name(&call.name), arguments }
    }
}

fn write_missing(encoding: &mut impl Encoding, out: &mut Json, unanswered: &[Call], deferred: &[Input]) {
    unanswered.iter().for_each(|call| encoding.result(out, call, NO_RESULT, true));
    deferred.iter().for_each(|input| input.write(encoding, out));
}
