//! Formats numbers, times and snippets for people to read.

use dsh_sdk::text::escape_controls;
use std::time::{Duration, UNIX_EPOCH};

const LAST_SECOND_OF_9999: u64 = 253_402_300_799;

/// Formats a time as in `2026-03-01 12:00 UTC`. It is in UTC because plugins don't know the user's time zone.
pub fn date(milliseconds: u64) -> String {
    let time = UNIX_EPOCH + Duration::from_secs((milliseconds / 1000).min(LAST_SECOND_OF_9999));
    humantime::format_rfc3339_seconds(time).to_string()[..16].replace('T', " ") + " UTC"
}

pub fn duration(milliseconds: u64) -> String {
    match milliseconds / 1000 {
        0 => format!("{milliseconds} ms"),
        seconds @ ..60 => format!("{seconds}.{} s", milliseconds % 1000 / 100),
        seconds @ ..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}

pub fn ago(milliseconds: u64) -> String {
    match milliseconds / 60_000 {
        0 => "just now".into(),
        minutes @ ..60 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}

pub fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// Collapses whitespace, escapes control codes and truncates the text to `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    let spaced = text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    cut(&escape_controls(&spaced.take(limit.saturating_add(1)).collect::<String>()), limit)
}

pub fn cut(line: &str, limit: usize) -> String {
    match line.chars().nth(limit) {
        Some(_) => line.chars().take(limit.saturating_sub(1)).chain(['…']).collect(),
        None => line.into(),
    }
}
