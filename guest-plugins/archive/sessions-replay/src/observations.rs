//! Extracts what the model was shown, in a form that is the same for a recorded log and a live one.

use dsh_sdk::llm::{Block, Message, Source, ToolSchema};
use dsh_sdk::session::{EventData, Position};
use dsh_transcript::{outcome, text_of};
use serde_json::Value;
use std::collections::BTreeMap;

/// These parts of the note describe the copy and the day of the replay, so they always differ.
const UNCOMPARED_NOTES: [&str; 2] = ["sandbox:policy", "environment"];

#[derive(Clone, Debug, PartialEq)]
pub struct Observation {
    pub at: Position,
    /// Names what the model was shown, such as `the system prompt`.
    pub label: String,
    pub text: String,
}

#[derive(Default)]
pub struct Observer {
    turn: u32,
    step: u32,
    /// The last text of each item that is logged again even when it has not changed.
    last: BTreeMap<&'static str, String>,
    tool_names: BTreeMap<String, String>,
}

impl Observer {
    pub const TYPES: [&str; 7] =
        ["turn/start", "step/start", "request/header", "user/message", "tool/call", "tool/result", "turn/end"];

    pub fn at(&self) -> Position {
        Position { turn: self.turn, step: self.step }
    }

    /// The tool that was called, for a call that has been observed.
    pub fn tool_name(&self, call_id: &str) -> Option<&str> {
        self.tool_names.get(call_id).map(String::as_str)
    }

    pub fn of(&mut self, event: &EventData) -> Vec<Observation> {
        match event {
            EventData::TurnStart(turn) => (self.turn, self.step) = (*turn, 0),
            EventData::StepStart(at) => (self.turn, self.step) = (at.turn, at.step),
            EventData::ToolCall(event) => _ = self.tool_names.insert(event.call.id.clone(), event.call.name.clone()),
            EventData::RequestHeader(change) => {
                let system = self.if_changed("the system prompt", change.header.system.clone().unwrap_or_default());
                let tools = ToolSchema::list(&change.header.tools).unwrap_or_default();
                let tools = self.if_changed("the list of tools", tools.iter().map(render_tool).collect());
                return system.into_iter().chain(tools).collect();
            }
            EventData::UserMessage(message) => return self.of_message(message).into_iter().collect(),
            EventData::ToolResult(result) => {
                let Some(Block::ToolResult(block)) = result.message.content.first() else { return Vec::new() };
                let name = self.tool_name(&block.call_id).unwrap_or("a tool");
                return vec![self.observation(format!("the result of {name}"), text_of(&result.message))];
            }
            EventData::TurnEnd(end) => {
                return vec![self.observation("the end of the turn".into(), outcome(&end.reason))];
            }
            _ => {}
        }
        Vec::new()
    }

    fn of_message(&mut self, message: &Message) -> Option<Observation> {
        let from = match &message.source {
            Source::Plugin(source) if source.form.as_deref() == Some("snapshot") => {
                let extra: Value =
                    serde_json::from_str(source.extra.as_deref().unwrap_or_default()).unwrap_or_default();
                let sections = extra["sections"]
                    .as_array()?
                    .iter()
                    .filter(|section| UNCOMPARED_NOTES.iter().all(|name| section["name"] != *name));
                let texts: Vec<_> = sections.filter_map(|section| section["text"].as_str()).collect();
                return self.if_changed("the note on the session's state", texts.join("\n\n"));
            }
            Source::Plugin(source) => &source.plugin,
            Source::Other(source) => &source.kind,
            _ => "the user",
        };
        Some(self.observation(format!("a message from {from}"), text_of(message)))
    }

    fn if_changed(&mut self, label: &'static str, text: String) -> Option<Observation> {
        (self.last.insert(label, text.clone()).unwrap_or_default() != text)
            .then(|| self.observation(label.into(), text))
    }

    fn observation(&self, label: String, text: String) -> Observation {
        Observation { at: self.at(), label, text }
    }
}

fn render_tool(ToolSchema { name, description, parameters }: &ToolSchema) -> String {
    let parameters: Value = serde_json::from_str(parameters.get()).unwrap_or_default();
    format!("{name}: {description}\n{parameters:#}\n")
}
