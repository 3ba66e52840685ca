//! Implements `--json`, which prints every session's events as log lines that also name their session.

use crate::denials::Denial;
use crate::outcome::Report;
use crate::stdout::Stdout;
use dsh_sdk::prelude::*;
use dsh_sdk::session::format;
use dsh_sdk::session::{self, Event, Header, LoggedEvent};
use dsh_sdk::task::Signal;
use dsh_sdk::{ListenOptions, tools};
use serde_json::json;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

#[derive(Default)]
pub struct EventStream {
    /// The fields that each line of an open session ends with.
    tags: RefCell<BTreeMap<String, String>>,
    closed: Signal,
}

impl EventStream {
    pub fn install(cx: &Context, report: &Rc<Report>, stdout: Rc<Stdout>) -> Result<Rc<Self>> {
        let stream = Rc::<Self>::default();
        let (opening, printing, closing) = (stream.clone(), stream.clone(), stream.clone());
        // This listener runs before those that append to a new session.
        let first = ListenOptions { prepend: true, ..ListenOptions::default() };
        session::created::listen_with(cx, first, async move |_, header: Header| {
            opening.tags.borrow_mut().insert(header.id.clone(), tag(&header));
            Ok(())
        })?;
        session::event::listen(cx, async move |_, logged| {
            printing.lines_of(&logged).map(|lines| stdout.print(&lines))
        })?;
        session::disposed::listen(cx, async move |_, id| {
            closing.tags.borrow_mut().remove(&id);
            closing.closed.notify();
            Ok(())
        })?;
        let report = report.clone();
        tools::result::listen(cx, async move |_, finished| {
            Denial::of(finished).into_iter().for_each(|denial| report.add_denial(denial));
            Ok(())
        })?;
        Ok(stream)
    }

    fn lines_of(&self, LoggedEvent { session, event }: &LoggedEvent) -> Result<String> {
        let tag = self.tags.borrow().get(session).cloned();
        lines(event, &tag.unwrap_or_else(|| fields(session, None)))
    }

    /// Waits until the session's `disposed` event arrives. Events arrive in order, so all earlier ones have been
    /// queued by then.
    pub async fn drained(&self, session: &str) {
        self.closed.until(|| !self.tags.borrow().contains_key(session)).await;
    }
}

fn tag(header: &Header) -> String {
    fields(&header.id, header.parent_agent())
}

fn fields(session: &str, parent: Option<&str>) -> String {
    let parent = parent.map(|parent| format!(r#","parentSessionId":{}"#, json!(parent)));
    format!(r#""sessionId":{}{}"#, json!(session), parent.unwrap_or_default())
}

fn lines(event: &Event, tag: &str) -> Result<String> {
    Ok(format::encode_unpacked(event)?.replace("}\n", &format!(",{tag}}}\n")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsh_sdk::llm::{Chunk, Deltas};
    use dsh_sdk::session::{AssistantChunk, EventData, Position};
    use serde_json::Value;

    #[test]
    fn each_delta_is_a_line_that_names_its_session() {
        let mut deltas = Deltas::new(0, "}\n");
        ["b", "c"].into_iter().for_each(|delta| deltas.push(delta));
        let chunk = AssistantChunk { at: Position { turn: 1, step: 1 }, chunk: Chunk::TextDeltas(deltas) };
        let data = EventData::AssistantChunk(chunk);
        let event = Event { seq: 4, time: 1, data, surface: None, sources: Vec::new(), extra: None };
        let printed = lines(&event, &fields("a\"", Some("p"))).unwrap();
        let seen = printed.lines().map(|line| serde_json::from_str(line).unwrap()).map(|line: Value| {
            json!([line["seq"], line["data"]["chunk"]["text"], line["sessionId"], line["parentSessionId"]])
        });
        assert_eq!(Value::from_iter(seen), json!([[4, "}\n", "a\"", "p"], [5, "b", "a\"", "p"], [6, "c", "a\"", "p"]]));
    }
}
