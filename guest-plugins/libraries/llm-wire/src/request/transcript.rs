//! Messages as strict servers want them, whatever the history holds: every call has its own id and exactly one
//! result, straight after it. What is written never changes, so a server's prefix cache keeps working.

use super::mend::{acceptable_arguments, acceptable_name, block_text, content_text};
use super::tools::Tools;
use super::{Encoding, Json, Pixels, Reasoning};
use dsh_sdk::llm::{Block, Message, Role, ToolCallBlock, ToolResultBlock};
use std::collections::BTreeSet;

const NO_RESULT: &str = "Error: no result was recorded, so this call may or may not have run.";
const UNSEEN: &str = "[The image can't be shown to this model.]";

#[derive(Clone)]
pub struct Transcript<E> {
    pub tools: Tools,
    encoding: E,
    count: u32,
    written: Json,
    used_ids: BTreeSet<String>,
    unanswered: Vec<Call>,
    /// What came between a call and its result.
    held_back: Vec<Said>,
}

#[derive(Clone)]
enum Said {
    Text(Role, String),
    Image { media_type: String, data: String },
}

impl Said {
    fn write(&self, encoding: &mut impl Encoding, out: &mut Json) {
        match self {
            Self::Text(role, text) => encoding.text(out, *role, text),
            Self::Image { media_type, data } => encoding.image(out, media_type, data),
        }
    }
}

/// A tool call as it goes out.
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
        let (tools, unanswered, held_back) = Default::default();
        Self { tools, encoding, count: 0, written: Json::default(), used_ids: BTreeSet::new(), unanswered, held_back }
    }

    pub fn encoding(&self) -> &E {
        &self.encoding
    }

    /// How many messages were pushed.
    pub(crate) fn count(&self) -> u32 {
        self.count
    }

    pub(crate) fn size(&self) -> usize {
        self.written.0.len() + self.tools.field().len()
    }

    pub(crate) fn push(&mut self, message: &Message, reasoning: Reasoning, pixels: &Pixels) {
        self.count += 1;
        let results = message.content.iter().filter_map(|block| match block {
            Block::ToolResult(result) => Some(result),
            _ => None,
        });
        let answered = results.map(|result| self.push_result(result)).count();
        if message.role == Role::Assistant {
            self.end_results();
            self.unanswered = message.tool_calls().map(|call| self.mend(call, message)).collect();
            return self.encoding.reply(&mut self.written, message, &self.unanswered, reasoning);
        }
        let text: String = message.content.iter().map(block_text).collect();
        if answered == 0 || !text.is_empty() {
            self.say(Said::Text(message.role, text));
        }
        // As the user's, since few servers take an image in a tool's result.
        for image in message.images() {
            self.say(match pixels.0.get(&image.attachment_id) {
                Some(data) => Said::Image { media_type: image.media_type.clone(), data: data.clone() },
                None => Said::Text(Role::User, UNSEEN.into()),
            });
        }
    }

    /// Every message so far, and a stand-in for each result that is still missing. Gives the encoding as it then is.
    pub fn write(&self, out: &mut Json) -> E {
        let mut encoding = self.encoding.clone();
        out.raw(&self.written.0);
        write_missing(&mut encoding, out, &self.unanswered, &self.held_back);
        encoding
    }

    fn say(&mut self, said: Said) {
        if self.unanswered.is_empty() {
            said.write(&mut self.encoding, &mut self.written);
        } else {
            self.held_back.push(said);
        }
    }

    fn push_result(&mut self, result: &ToolResultBlock) {
        let text: String = result.content.iter().map(content_text).collect();
        let text = if text.trim().is_empty() { "(no output)" } else { &text };
        let Some(found) = self.unanswered.iter().position(|call| call.logged_id == result.call_id) else {
            return self
                .say(Said::Text(Role::User, format!("[Output of an earlier tool call, {}]\n{text}", result.call_id)));
        };
        self.encoding.result(&mut self.written, &self.unanswered.remove(found), text, result.is_error);
        if self.unanswered.is_empty() {
            self.end_results();
        }
    }

    fn end_results(&mut self) {
        write_missing(&mut self.encoding, &mut self.written, &self.unanswered, &self.held_back);
        self.unanswered.clear();
        self.held_back.clear();
    }

    /// The id depends on earlier messages alone, so it is the same in every request.
    fn mend(&mut self, call: &ToolCallBlock, from: &Message) -> Call {
        let mut id = self.encoding.call_id(&call.id, from).unwrap_or_default().to_owned();
        let mut number = self.used_ids.len();
        while id.is_empty() || !self.used_ids.insert(id.clone()) {
            id = format!("call_dsh{number}");
            number += 1;
        }
        let arguments = acceptable_arguments(&call.arguments).into_owned();
        Call { logged_id: call.id.clone(), id, name: acceptable_name(&call.name), arguments }
    }
}

fn write_missing(encoding: &mut impl Encoding, out: &mut Json, unanswered: &[Call], held_back: &[Said]) {
    unanswered.iter().for_each(|call| encoding.result(out, call, NO_RESULT, true));
    held_back.iter().for_each(|said| said.write(encoding, out));
}
