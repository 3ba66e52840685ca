//! A finished part of the conversation.

use super::card::{self, fold, indent};
use crate::log::{Command, Entry};
use crate::text::{
    ACCENT, ATTENTION, BAD, BOLD, DIM, Line, PLAIN, Span, Style, diff, hang, lines, markdown, marked, span,
};

const FOLDED_PROMPT_ROWS: usize = 12;
const FOLDED_REASONING_ROWS: usize = 2;
const FOLDED_COMMAND_ROWS: usize = 200;
pub const REASONING: Style = DIM.italic();

/// With `is_folded`, long parts are shortened, and a reply lacks what was printed while it streamed.
pub fn render(entry: &Entry, width: usize, is_folded: bool) -> Vec<Line> {
    let folded = |rows, kept| if is_folded { fold(rows, kept) } else { rows };
    match entry {
        Entry::Prompt(text) => folded(prompt(text, width), FOLDED_PROMPT_ROWS),
        Entry::Reply(stream) if is_folded => stream.rest(width),
        Entry::Reply(stream) => markdown::lines(stream.text(), width),
        Entry::Reasoning(text) => {
            let mut rows = marked(span("∴ ", DIM), text.trim(), REASONING, width);
            rows.retain(|row| !is_folded || !row.spans.is_empty());
            folded(rows, FOLDED_REASONING_ROWS)
        }
        Entry::Call(call) => card::finished(call, width, is_folded),
        Entry::Command(Command { line, output, is_error, .. }) => {
            // Output is not wrapped here, so that it can be copied.
            let body = match diff::is_unified(output) {
                true => diff::unified(output),
                false if line.starts_with('!') => folded(lines(output, PLAIN), FOLDED_COMMAND_ROWS),
                false => marked("  ".into(), output, if *is_error { BAD } else { PLAIN }, width),
            };
            [prompt(line, width), body].concat()
        }
        Entry::Notice(text, style) => {
            marked(span(if [BAD, ATTENTION].contains(style) { "! " } else { "· " }, *style), text, *style, width)
        }
        Entry::Lines(lines) => lines.clone(),
    }
}

pub fn prompt(text: &str, width: usize) -> Vec<Line> {
    marked(span("› ", ACCENT.bold()), text, BOLD, width)
}

pub fn running_command(command: &Command, width: usize) -> Vec<Line> {
    let mut rows = fold(prompt(&command.line, width), FOLDED_REASONING_ROWS);
    rows.extend(card::live_output(&command.output));
    rows
}

/// A table of names and what they are, for the answers of this plugin's own commands.
pub fn listing(rows: impl IntoIterator<Item = (String, Line)>, width: usize) -> Vec<Line> {
    let rows = Vec::from_iter(rows.into_iter().map(|(name, text)| (span(&name, ACCENT), text)));
    let column = rows.iter().map(|(name, _)| name.width() + 2).max().unwrap_or(0).min(width / 2);
    let row = |(mut name, text): (Span, Line)| {
        let padding = " ".repeat(column.saturating_sub(name.width()).max(1));
        name.content.to_mut().push_str(&padding);
        hang(name, [text], width.saturating_sub(2))
    };
    indent(rows.into_iter().flat_map(row).collect())
}
