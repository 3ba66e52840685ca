//! Searches prompts, replies, reasoning, tool calls and results for plain text, ignoring letter case.

use crate::humanize::one_line;
use crate::{Entry, Transcript};
use serde::Serialize;
use serde_json::{Value, json};

const LEAD_CHARS: usize = 40;
const SNIPPET_CHARS: usize = 140;

#[derive(Serialize)]
pub struct Match {
    pub turn: u32,
    /// `title`, `user`, `assistant`, `reasoning`, or a tool's name.
    pub source: String,
    pub text: String,
}

/// Notes from plugins are not searched, since nearly the same ones appear in every session.
pub fn matches_in(transcript: &Transcript, wanted: &str) -> Vec<Match> {
    let (wanted, mut matches, mut turn) = (&fold_case(wanted.trim()), Vec::new(), 0);
    let mut search = |turn, source: &str, text: &str| {
        let snippets = text.lines().filter_map(|line| snippet(line, wanted));
        matches.extend(snippets.map(|text| Match { turn, source: source.into(), text }));
    };
    for entry in &transcript.entries {
        match entry {
            Entry::Turn { number, .. } => turn = *number,
            Entry::Prompt(text) => search(turn, "user", text),
            Entry::Reply(text) => search(turn, "assistant", text),
            Entry::Reasoning(text) => search(turn, "reasoning", text),
            Entry::Call(call) => {
                let arguments = serde_json::from_str(&call.arguments).unwrap_or_else(|_| json!(call.arguments));
                let outcome = call.result.as_ref().map(|outcome| outcome.text.as_str());
                strings(&arguments).into_iter().chain(outcome).for_each(|text| search(turn, &call.name, text));
            }
            _ => {}
        }
    }
    // A title usually repeats the first prompt, so it is searched only if nothing else matched.
    let in_title = transcript.title.as_ref().filter(|_| matches.is_empty()).and_then(|title| snippet(title, wanted));
    matches.extend(in_title.map(|text| Match { turn: 1, source: "title".into(), text }));
    matches
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// Folds letter case one character at a time, so that a character's index is the same as in the original.
fn fold_case(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.chars().map(|c| if c == 'ς' { 'σ' } else { c.to_lowercase().next().unwrap_or(c) }).collect()
}

/// The part of `line` around its first match.
fn snippet(line: &str, wanted: &str) -> Option<String> {
    let folded = fold_case(line);
    let skipped = folded[..folded.find(wanted)?].chars().count().saturating_sub(LEAD_CHARS);
    let start = line.char_indices().nth(skipped).map_or(0, |(at, _)| at);
    Some(format!("{}{}", if skipped > 0 { "…" } else { "" }, one_line(&line[start..], SNIPPET_CHARS)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_match_is_found_in_any_case_and_shown_however_long_its_line() {
        let line = format!("{} ΟΔΟΣ.* {}", "İ".repeat(500), "x".repeat(500));
        let shown = snippet(&line, &fold_case("οδος.*")).unwrap();
        assert!(shown.starts_with("…İ") && shown.contains(" ΟΔΟΣ.* x") && shown.ends_with("x…"));
        assert_eq!(snippet("abc", ".*"), None);
    }
}
