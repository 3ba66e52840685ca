//! The messages of a session's history, as adapters fetch them.

use crate::log::page;
use dsh_sdk::llm::Message;
use dsh_sdk::session::{EventData, format};
use dsh_sdk::{Error, Result};
use dsh_session_rules::stored::StoredLine;
use std::cell::RefCell;

/// The lines of the history's messages. A conversation only grows, and a replacement starts a new one.
#[derive(Default)]
pub struct Conversation {
    lines: RefCell<Vec<StoredLine>>,
}

impl Conversation {
    pub fn push(&self, line: StoredLine) {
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
        let messages =
            page(lines.iter(), |line| line.size()).map(|line| match format::Line::parse(&line.text())?.data()? {
                EventData::UserMessage(message) => Ok(message),
                EventData::AssistantMessage(assistant) => Ok(assistant.message),
                EventData::ToolResult(result) => Ok(result.message),
                _ => unreachable!("only events with a message are on the surface"),
            });
        messages.collect()
    }
}
