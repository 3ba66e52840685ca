//! Works out from the model's arguments when a reminder is first due.

use crate::reminders::{Instant, Kind};
use dsh_sdk::prelude::*;
use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};

const MIN_EVERY_SECONDS: i64 = 300;
const MAX_PROMPT_BYTES: usize = 16 << 10;

#[derive(Deserialize, JsonSchema)]
pub struct Rule {
    prompt: String,
    after_seconds: Option<i64>,
    /// At least 300.
    every_seconds: Option<i64>,
    /// RFC 3339 with an offset, or a local time.
    at: Option<At>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum At {
    Offset(String),
    Local {
        /// YYYY-MM-DD
        date: String,
        /// HH:MM:SS
        time: String,
        /// Such as Europe/Paris.
        time_zone: String,
    },
}

/// Builds an error whose message repeats the code, since the model sees only the message.
pub fn tool_error(code: &str, why: impl std::fmt::Display) -> Error {
    Error::new(code, format!("{code}: {why}"))
}

impl Rule {
    pub fn prompt(&self) -> Result<String> {
        let prompt = Some(self.prompt.trim()).filter(|prompt| (1..=MAX_PROMPT_BYTES).contains(&prompt.len()));
        prompt
            .map(String::from)
            .ok_or_else(|| tool_error("invalid_prompt", "the prompt must have text, of up to 16 KiB"))
    }

    pub fn first_due(&self, now: Instant) -> Result<(Kind, Instant)> {
        let (kind, due) = match (self.after_seconds, self.every_seconds, &self.at) {
            (Some(..=0), None, None) => return Err(tool_error("invalid_rule", "after_seconds must be at least 1")),
            (Some(after_seconds), None, None) => (Kind::After { after_seconds }, now.after(after_seconds)),
            (None, Some(..MIN_EVERY_SECONDS), None) => {
                return Err(tool_error(
                    "frequency_too_high",
                    format!("every_seconds must be at least {MIN_EVERY_SECONDS}"),
                ));
            }
            (None, Some(every_seconds), None) => (Kind::Every { every_seconds }, now.after(every_seconds)),
            (None, None, Some(at)) => (Kind::At, Instant::from_millis(at.resolve()?.as_millisecond())),
            _ => return Err(tool_error("invalid_selector", "give exactly one of after_seconds, every_seconds and at")),
        };
        match due {
            None => Err(tool_error("time_out_of_range", "that is after the year 9999")),
            Some(due) if due <= now => Err(tool_error("not_future", format!("{due} has passed; it is now {now}"))),
            Some(due) => Ok((kind, due)),
        }
    }
}

impl At {
    fn resolve(&self) -> Result<Timestamp> {
        let invalid = |error: jiff::Error| tool_error("invalid_rule", error);
        let (date, time, time_zone) = match self {
            Self::Offset(text) => return text.trim().parse().map_err(invalid),
            Self::Local { date, time, time_zone } => (date.trim(), time.trim(), time_zone.trim()),
        };
        let unknown =
            |_| tool_error("invalid_time_zone", format!("{time_zone:?} is not an IANA name such as Europe/Paris"));
        let zone = TimeZone::get(time_zone).map_err(unknown)?;
        // The parser would take an offset here, and ignore it.
        if !time.chars().all(|c| c.is_ascii_digit() || c == ':' || c == '.') {
            return Err(tool_error("invalid_rule", "write the time as HH:MM:SS, with no offset"));
        }
        let local = date.parse::<Date>().map_err(invalid)?.to_datetime(time.parse::<Time>().map_err(invalid)?);
        let candidates = zone.to_ambiguous_timestamp(local);
        if let AmbiguousOffset::Gap { .. } = candidates.offset() {
            return Err(tool_error(
                "invalid_rule",
                format!("the clocks of {time_zone} skip {local}; pick another time"),
            ));
        }
        candidates.earlier().map_err(|error| tool_error("time_out_of_range", error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, from_value, json};

    fn first_due(mut rule: Value) -> String {
        rule["prompt"] = "p".into();
        let now = from_value(json!("2030-01-01T00:00:00.000Z")).unwrap();
        from_value::<Rule>(rule).unwrap().first_due(now).map_or_else(|error| error.code, |(_, due)| due.to_string())
    }

    #[test]
    fn a_rule_gives_an_instant_in_utc_or_says_what_is_wrong() {
        let local = |date, time, zone| json!({"at": {"date": date, "time": time, "time_zone": zone}});
        let cases = [
            (json!({"after_seconds": 90}), "2030-01-01T00:01:30.000Z"),
            (json!({"every_seconds": 300}), "2030-01-01T00:05:00.000Z"),
            (json!({"at": "2030-06-01T12:00:00.5+05:30"}), "2030-06-01T06:30:00.500Z"),
            (local("2030-07-01", "09:00", "europe/paris"), "2030-07-01T07:00:00.000Z"),
            (local("2030-07-01", "09:00:00", "UTC"), "2030-07-01T09:00:00.000Z"),
            // New York's clocks pass 01:30 twice that night, and skip 02:30 in spring.
            (local("2030-11-03", "01:30:00", "America/New_York"), "2030-11-03T05:30:00.000Z"),
            (local("2030-03-10", "02:30:00", "America/New_York"), "invalid_rule"),
            (local("2030-02-30", "09:00:00", "UTC"), "invalid_rule"),
            (local("2030-07-01", "09:00:00+02:00", "UTC"), "invalid_rule"),
            (local("2030-07-01", "09:00:00", "Mars/Olympus"), "invalid_time_zone"),
            (json!({"at": "2030-06-01T12:00:00"}), "invalid_rule"),
            (json!({"at": "2030-01-01T00:00:00Z"}), "not_future"),
            (json!({"after_seconds": 0}), "invalid_rule"),
            (json!({"after_seconds": i64::MAX}), "time_out_of_range"),
            (json!({"every_seconds": 299}), "frequency_too_high"),
            (json!({"after_seconds": 1, "every_seconds": 300}), "invalid_selector"),
            (json!({}), "invalid_selector"),
        ];
        for (rule, expected) in cases {
            assert_eq!(first_due(rule.clone()), expected, "{rule}");
        }
    }
}
