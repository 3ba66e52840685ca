//! The messages of a session's history, as adapters fetch them.

use crate::log::page;
use dsh_sdk::llm::Message;
use dsh_sdk::session::{EventData, format};
use dsh_sdk::{Error, Result};
use std::cell::RefCell;
use std::rc::Rc;

/// The lines of the history's messages. A conversation only grows, and a replacement starts a new one.
#[derive(Default)]
pub struct Conversation {
    lines: RefCell<Vec<Rc<str>>>,
}

impl Conversation {
    pub fn push(&self, line: Rc<str>) {
        self.lines.borrow_mut().push(line);
    }

    pub fn len(&self) -> usize {
        self.lines.borrow().len()
    }

    pub fn read(&self, start: usize, end: usize) -> Result<Vec<Message>> {
        let lines = self.lines.borrow();
        let lines = lines.get(start..end).ok_or_else(|| {
            Error::new("INVALID", format!("a history of {} messages has no range {start} to {end}", lines.len()))
        })?;
        let messages = page(lines.iter(), |line| line.len()).map(|line| match format::Line::parse(line)?.data()? {
            EventData::UserMessage(message) => Ok(message),
            EventData::AssistantMessage(assistant) => Ok(assistant.message),
            EventData::ToolResult(result) => Ok(result.message),
            _ => unreachable!("only events with a message are on the surface"),
        });
        messages.collect()
    }
}
