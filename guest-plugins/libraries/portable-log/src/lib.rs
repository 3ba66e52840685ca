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
    // Packed deltas are most of a log, and have no room for other fields.
    if starts_as_row(line) {
        return None;
    }
    let envelope = Line::parse(line).ok().filter(|line| !line.is_row())?;
    if !events::is_known(envelope.event_type()) {
        let line = format::without_lone_surrogates(line);
        return Some(events::stand_in(&serde_json::from_str(&line).ok()?).to_json());
    }
    // Only the data is parsed and replaced, since the list of sources around it can be long.
    let json = format::without_lone_surrogates(envelope.json());
    let mut data = serde_json::from_str(&json).ok()?;
    events::reduce(envelope.event_type(), &mut data).then(|| {
        let (before, rest) = line.split_at(envelope.json().as_ptr().addr() - line.as_ptr().addr());
        [before.trim_start(), &data.to_json(), &rest[envelope.json().len()..]].concat()
    })
}

/// Tells a row as we write it, without reading its deltas. No other line has a `seq0`.
fn starts_as_row(line: &str) -> bool {
    let after_type = line.strip_prefix(r#"{"type":""#).and_then(|rest| rest.split_once('"'));
    after_type.is_some_and(|(_, rest)| rest.starts_with(r#","seq0":"#))
}
