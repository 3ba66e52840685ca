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

use dsh_sdk::session::format::{self, Line, LineStart};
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
    let start = LineStart::read(line);
    // Packed deltas are most of a log, and have no room for other fields.
    if start.as_ref().is_some_and(|start| start.is_row) {
        return None;
    }
    let start = start.map(|start| (start.line_type, line.len() - start.rest.len()));
    // This moves nothing in the line.
    let line = &*format::without_lone_surrogates(line);
    let envelope;
    let (event_type, data_start) = match start {
        Some(start) => start,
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
