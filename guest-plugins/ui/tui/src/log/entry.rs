//! The things that a conversation is made of.

use crate::text::stream::Stream;
use crate::text::{Line, Style};
use serde_json::Value;

/// The command that a line which starts with `!` stands for.
const SHELL: &str = "shell";

pub enum Entry {
    Prompt(String),
    Reply(Stream),
    Reasoning(String),
    Call(Call),
    Command(Command),
    Notice(String, Style),
    /// What this plugin has laid out itself.
    Lines(Vec<Line>),
}

pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: Value,
    /// Whether a program of the model's made it.
    pub is_nested: bool,
    pub began: u64,
    /// The end of what it has written, while it runs.
    pub output: String,
    pub outcome: Option<Outcome>,
}

pub struct Outcome {
    pub text: String,
    pub is_error: bool,
    pub meta: Value,
    pub time: u64,
}

pub struct Command {
    pub id: String,
    /// As the user would type it.
    pub line: String,
    pub began: u64,
    pub output: String,
    pub is_error: bool,
}

impl Call {
    pub fn new(id: String, name: String, arguments: Value, began: u64) -> Self {
        Self { id, name, arguments, is_nested: false, began, output: String::new(), outcome: None }
    }
}

impl Command {
    pub fn new(id: String, name: &str, input: &str, began: u64) -> Self {
        let line = if name == SHELL { format!("!{input}") } else { format!("/{name} {input}") };
        Self { id, line, began, output: String::new(), is_error: false }
    }

    /// What to send for a line that the user typed.
    pub fn spelled_out(line: &str) -> String {
        line.strip_prefix('!').map_or(line.into(), |command| format!("/{SHELL} {command}"))
    }
}
