//! Writes a transcript as Markdown. No logged text can end its block, or add a tag, an image or a link.

use crate::humanize::one_line;
use crate::{Call, Entry, Transcript, diff};
use dsh_sdk::text::escape_controls;

const MAIN_ARGUMENT_CHARS: usize = 200;

pub fn write(transcript: &Transcript) -> String {
    let facts: String =
        transcript.facts().iter().map(|(label, fact)| format!("- {label}: {}\n", inline(fact))).collect();
    let entries = transcript.entries.iter().map(entry);
    let blocks: Vec<_> = [format!("# {}\n", inline(transcript.heading())), facts].into_iter().chain(entries).collect();
    blocks.join("\n")
}

fn entry(entry: &Entry) -> String {
    let summary = inline(&entry.summary().unwrap_or_default());
    match entry {
        Entry::Turn { .. } => format!("## {summary}\n"),
        Entry::Prompt(text) => format!("**User**\n\n{}", prose(text)),
        Entry::Note { from, text } => format!("**Note from {}**\n\n{}", inline(from), fenced("text", text)),
        Entry::Reasoning(text) => format!("**Reasoning**\n\n{}", prose(text)),
        Entry::Reply(text) => format!("**Assistant**\n\n{}", prose(text)),
        Entry::Call(tool_call) => call(tool_call),
        Entry::Step { .. } | Entry::OtherEvent(_) | Entry::TurnEnd { .. } => format!("*{summary}*\n"),
    }
}

fn call(call: &Call) -> String {
    let (name, main_argument) = (inline(&call.name), inline(&one_line(&call.main_argument, MAIN_ARGUMENT_CHARS)));
    let result = call.result.as_ref().map(|outcome| match &outcome.diff[..] {
        [] => format!("\n{}", fenced("text", &outcome.text)),
        lines => format!("\n{}", fenced("diff", &diff::joined(lines))),
    });
    let inner: String = call.inner.iter().map(|(by, calls)| inner_calls(by, calls)).collect();
    format!(
        "**{name}** {main_argument} ({})\n\n{}{inner}{}",
        inline(&call.status()),
        fenced("json", &call.arguments),
        result.unwrap_or_default()
    )
}

fn inner_calls(by: &str, calls: &[Call]) -> String {
    let blocks = Vec::from_iter([format!("*{}:*\n", inline(by))].into_iter().chain(calls.iter().map(call)));
    format!("\n{}", blocks.join("\n").lines().map(|line| format!("> {line}\n")).collect::<String>())
}

/// People and models write Markdown, which is kept unless it might hold a tag or a link. The text goes in a block
/// quote, whose end closes any construct that the text left open.
fn prose(text: &str) -> String {
    if ["<", "](", "]:"].iter().any(|markup| text.contains(markup)) {
        return fenced("text", text);
    }
    escape_controls(text).trim_end().lines().map(|line| format!("> {line}\n")).collect()
}

fn fenced(language: &str, text: &str) -> String {
    dsh_sdk::text::fenced(language, escape_controls(text).trim_end()) + "\n"
}

fn inline(text: &str) -> String {
    let escaped = |c: char| "\\`*_[]<>&~#$".contains(c).then_some('\\').into_iter().chain([c]);
    one_line(text, usize::MAX).chars().flat_map(escaped).collect()
}
