//! Writes a transcript as one HTML page that loads nothing and runs nothing.

use crate::diff::{self, Kind};
use crate::humanize::one_line;
use crate::{Call, Entry, Transcript};
use dsh_sdk::text::escape_controls;

const STYLE: &str = include_str!("page.css");
const MAIN_ARGUMENT_CHARS: usize = 200;

pub fn write(transcript: &Transcript) -> String {
    let heading = escaped(transcript.heading());
    let fact = |(label, fact): &(&str, String)| format!("<dt>{label}</dt><dd>{}</dd>", escaped(fact));
    let facts: String = transcript.facts().iter().map(fact).collect();
    let entries: String = transcript.entries.iter().map(|item| entry(item) + "\n").collect();
    format!(
        "<!doctype html>
<html lang=\"en\">
<head>
<meta charset=\"utf-8\">
<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">
<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">
<title>{heading}</title>
<style>
{STYLE}</style>
</head>
<body>
<h1>{heading}</h1>
<dl>{facts}</dl>
{entries}</body>
</html>
"
    )
}

fn entry(entry: &Entry) -> String {
    let summary = escaped(&entry.summary().unwrap_or_default());
    let folded = |label: &str, text| format!("<details><summary>{label}</summary>{}</details>", pre("", text));
    match entry {
        Entry::Turn { .. } => format!("<h2>{summary}</h2>"),
        Entry::Prompt(text) => format!("<div class=\"prompt\" dir=\"auto\">{}</div>", escaped(text)),
        Entry::Reply(text) => format!("<div class=\"reply\" dir=\"auto\">{}</div>", escaped(text)),
        Entry::Note { from, text } => folded(&format!("Note from {}", escaped(from)), text),
        Entry::Reasoning(text) => folded("Reasoning", text),
        Entry::Call(tool_call) => call(tool_call),
        Entry::TurnEnd { is_completed: false, .. } => format!("<p class=\"failed\">{summary}</p>"),
        Entry::Step { .. } | Entry::OtherEvent(_) | Entry::TurnEnd { .. } => format!("<p>{summary}</p>"),
    }
}

/// Calls that changed a file, failed or made other calls are shown expanded.
fn call(call: &Call) -> String {
    let (open, result) = match &call.result {
        None => ("", String::new()),
        Some(outcome) if outcome.has_failed => (" open", pre("failed", &outcome.text)),
        Some(outcome) if outcome.diff.is_empty() => ("", pre("", &outcome.text)),
        Some(outcome) => (" open", format!("<pre>{}</pre>", outcome.diff.iter().map(diff_line).collect::<String>())),
    };
    let (name, main_argument) = (escaped(&call.name), escaped(&one_line(&call.main_argument, MAIN_ARGUMENT_CHARS)));
    let summary = format!("<b>{name}</b> <code>{main_argument}</code> ({})", escaped(&call.status()));
    let inner: String = call.inner.iter().map(|(by, calls)| inner_calls(by, calls)).collect();
    let open = if inner.is_empty() { open } else { " open" };
    format!("<details{open}><summary>{summary}</summary>{}{inner}{result}</details>", pre("arguments", &call.arguments))
}

fn inner_calls(by: &str, calls: &[Call]) -> String {
    format!("<blockquote><p>{}:</p>{}</blockquote>", escaped(by), calls.iter().map(call).collect::<String>())
}

fn diff_line(line: &diff::Line) -> String {
    let tag = match line.kind {
        Kind::Heading => "b",
        Kind::Same => "span",
        Kind::Removed => "del",
        Kind::Added => "ins",
    };
    format!("<{tag}>{}</{tag}>\n", escaped(&line.text))
}

fn pre(class: &str, text: &str) -> String {
    format!("<pre class=\"{class}\">{}</pre>", escaped(text))
}

/// Escapes text for an element's content. Quotes need no escape, since no logged text goes into an attribute.
fn escaped(text: &str) -> String {
    escape_controls(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
