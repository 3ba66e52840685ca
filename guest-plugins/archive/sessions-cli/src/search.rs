//! `search`: plain text in any letter case, in what was said, thought, called and answered.

use crate::list::stored;
use crate::options::Options;
use crate::output::{complain, print, print_json};
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive;
use dsh_transcript::terminal::{BOLD, DIM, Style};
use dsh_transcript::words::{count, one_line};
use dsh_transcript::{Entry, Transcript};
use serde_json::{Value, json};

const SHOWN_MATCHES: usize = 5;
const LEAD_CHARS: usize = 40;
const SNIPPET_CHARS: usize = 140;

#[derive(Serialize)]
struct Match {
    turn: u32,
    /// `title`, `user`, `assistant`, `reasoning`, or a tool's name.
    source: String,
    text: String,
}

pub async fn run(cx: &Context, options: &Options) -> Result<()> {
    let (wanted, listing) = (folded(options.words.join(" ").trim()), stored(cx, options).await?);
    listing.unreadable.iter().for_each(|log| complain(&format!("skipping {}: {}", log.id, log.error)));
    let mut found = 0;
    for session in listing.sessions {
        if options.limit == Some(found) {
            return Ok(());
        }
        let log = match archive::inspect(cx, session.header.id.clone()).await {
            Ok(log) => log,
            Err(error) => {
                complain(&format!("skipping {}: {error}", session.header.id));
                continue;
            }
        };
        log.notices.iter().filter(|notice| notice.code == "DAMAGED").for_each(|notice| complain(&notice.message));
        let transcript = Transcript::read(session.header, &log.lines);
        let matches = matches_in(&transcript, &wanted);
        if !matches.is_empty() {
            found += 1;
            report(&transcript, &matches, options.json)?;
        }
    }
    if found == 0 && !options.json {
        complain("no session holds that text");
    }
    Ok(())
}

fn report(Transcript { header, title, .. }: &Transcript, matches: &[Match], as_json: bool) -> Result<()> {
    if as_json {
        return print_json(&format!(
            "{}\n",
            json!({"id": header.id, "title": title, "cwd": header.cwd, "matches": matches})
        ));
    }
    let style = Style::of_stdout(false);
    let mut text =
        format!("{}  {}\n", style.paint(BOLD, &one_line(&header.id, usize::MAX)), title.as_deref().unwrap_or(""));
    for Match { turn, source, text: line } in matches.iter().take(SHOWN_MATCHES) {
        let place = format!("turn {turn}, {}:", one_line(source, LEAD_CHARS));
        text += &format!("  {} {line}\n", style.paint(DIM, &place));
    }
    if let more @ 1.. = matches.len().saturating_sub(SHOWN_MATCHES) {
        text += &format!("  {}\n", style.paint(DIM, &format!("and {}", count(more as u64, "more line"))));
    }
    print(&text)
}

/// The notes of plugins are left out: much the same ones stand in every session.
fn matches_in(transcript: &Transcript, wanted: &str) -> Vec<Match> {
    let (mut matches, mut turn) = (Vec::new(), 0);
    let mut look = |turn, source: &str, text: &str| {
        let snippets = text.lines().filter_map(|line| snippet(line, wanted));
        matches.extend(snippets.map(|text| Match { turn, source: source.into(), text }));
    };
    for entry in &transcript.entries {
        match entry {
            Entry::Turn { number, .. } => turn = *number,
            Entry::Prompt(text) => look(turn, "user", text),
            Entry::Reply(text) => look(turn, "assistant", text),
            Entry::Reasoning(text) => look(turn, "reasoning", text),
            Entry::Call(call) => {
                let arguments = serde_json::from_str(&call.arguments).unwrap_or_else(|_| json!(call.arguments));
                let answer = call.result.as_ref().map(|answer| answer.text.as_str());
                strings(&arguments).into_iter().chain(answer).for_each(|text| look(turn, &call.name, text));
            }
            _ => {}
        }
    }
    // A title mostly repeats the first prompt.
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

/// One character for each, so that a place in it is a place in the original.
fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.chars().map(|c| if c == 'ς' { 'σ' } else { c.to_lowercase().next().unwrap_or(c) }).collect()
}

/// The part of `line` around its first match.
fn snippet(line: &str, wanted: &str) -> Option<String> {
    let folded = folded(line);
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
        let shown = snippet(&line, &folded("οδος.*")).unwrap();
        assert!(shown.starts_with("…İ") && shown.contains(" ΟΔΟΣ.* x") && shown.ends_with("x…"));
        assert_eq!(snippet("abc", ".*"), None);
    }
}
