//! Stores log lines so that deepseek-harness accepts them, and loses nothing by it.
//!
//! That program refuses a log of version 0 for any event type or field that it does not know, even if the event is
//! marked `ignorable`. So a line that has one is stored twice over: reduced to what it knows, and whole, as the value
//! of a first `type` key.
//!
//! ```text
//! {"type":{…the whole line…},"type":"assistant/message","seq":7,…the reduced line…}
//! ```
//!
//! JavaScript keeps the last value of a repeated key, so it sees only the reduced line. We read only the whole one. A
//! second file would need writes that are atomic across both, and a second line would need a seq.

mod events;
mod fields;
mod messages;
#[cfg(test)]
mod tests;

use dsh_sdk::session::format::{self, Line};
use serde_json::Deserializer;
use serde_json::value::RawValue;

const FIRST_KEY: &str = r#"{"type":"#;

/// The text to store for these lines. Each of them ends in a newline.
pub fn wrap(lines: &str) -> String {
    let mut stored = String::with_capacity(lines.len());
    for line in lines.lines() {
        match reduced(line) {
            Some(reduced) => stored.extend([FIRST_KEY, line, ",", &reduced[1..], "\n"]),
            None => stored.extend([line, "\n"]),
        }
    }
    stored
}

/// The line that a stored line stands for. Anything that [`wrap`] did not change is returned as it is.
pub fn unwrap(stored: &str) -> &str {
    let wrapped = stored.strip_prefix(FIRST_KEY).filter(|rest| rest.starts_with('{'));
    let whole = wrapped.and_then(|rest| Deserializer::from_str(rest).into_iter::<&RawValue>().next()?.ok());
    whole.map_or(stored, RawValue::get)
}

/// `None` if the line needs no change.
fn reduced(line: &str) -> Option<String> {
    let line = &*format::without_lone_surrogates(line);
    let envelope;
    let (event_type, data_start) = match usual_start(line) {
        // Packed deltas are most of a log, and have no room for other fields.
        Some(Start::Row) => return None,
        Some(Start::Event { event_type, data_start }) => (event_type, data_start),
        None => {
            envelope = Line::parse(line).ok().filter(|line| !line.is_row())?;
            (envelope.event_type(), envelope.json().as_ptr().addr() - line.as_ptr().addr())
        }
    };
    if !events::is_known(event_type) {
        return Some(events::stand_in(&serde_json::from_str(line).ok()?).to_json());
    }
    // Nothing after the data is parsed, since the list of sources can be long.
    let (before, rest) = line.split_at(data_start);
    let mut values = Deserializer::from_str(rest).into_iter();
    let mut data = values.next()?.ok()?;
    let has_changed = events::reduce(event_type, &mut data);
    has_changed.then(|| [before.trim_start(), &data.to_json(), &rest[values.byte_offset()..]].concat())
}

enum Start<'a> {
    Row,
    Event { event_type: &'a str, data_start: usize },
}

/// Reads the start of a line whose keys are as we write them.
fn usual_start(line: &str) -> Option<Start<'_>> {
    let (event_type, rest) = line.strip_prefix(r#"{"type":""#)?.split_once('"')?;
    if rest.starts_with(r#","seq0":"#) {
        return Some(Start::Row);
    }
    let after_number = |text, key| Some(str::strip_prefix(text, key)?.trim_start_matches(|c: char| c.is_ascii_digit()));
    let data = after_number(after_number(rest, r#","seq":"#)?, r#","time":"#)?.strip_prefix(r#","data":"#)?;
    (!event_type.contains('\\')).then_some(Start::Event { event_type, data_start: line.len() - data.len() })
}
