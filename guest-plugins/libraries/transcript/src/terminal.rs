//! Writes a transcript for a terminal or a pager. Logged text is indented, so that it can't be mistaken for a line that
//! dsh wrote.

use crate::diff::{self, Kind};
use crate::humanize::{count, cut, one_line};
use crate::{Call, Entry, Transcript};
use dsh_sdk::host::console::{self, Channel};
use dsh_sdk::host::env;
use dsh_sdk::text::escape_controls;

pub const BOLD: &str = "1";
pub const DIM: &str = "2";
pub const RED: &str = "31";
const GREEN: &str = "32";
const CYAN: &str = "36";

const BRIEF_LINES: usize = 8;
const BRIEF_DIFF_LINES: usize = 60;
const BRIEF_COLUMNS: usize = 200;

#[derive(Clone, Copy)]
pub struct Style {
    pub colour: bool,
    /// Whether to show all text without truncating it.
    pub full: bool,
}

impl Style {
    /// Chooses the style for stdout. The plugin needs the grants `console` and `env: [NO_COLOR, TERM]`.
    pub fn of_stdout(full: bool) -> Self {
        let is_plain =
            env::get("NO_COLOR").is_some_and(|set| !set.is_empty()) || env::get("TERM").as_deref() == Some("dumb");
        Self { colour: console::is_terminal(Channel::Stdout) && !is_plain, full }
    }

    /// The caller must have escaped the control codes in `text`.
    pub fn paint(self, code: &str, text: &str) -> String {
        if self.colour && !code.is_empty() { format!("\x1b[{code}m{text}\x1b[0m") } else { text.into() }
    }

    fn line(self, code: &str, text: &str) -> String {
        self.paint(code, &one_line(text, if self.full { usize::MAX } else { BRIEF_COLUMNS })) + "\n"
    }

    fn whole(self, code: &str, margin: &str, text: &str) -> String {
        Self { full: true, ..self }.brief(code, margin, text)
    }

    fn brief(self, code: &str, margin: &str, text: &str) -> String {
        self.block(margin, BRIEF_LINES, text.trim_end().lines().map(|line| (code, line)))
    }

    /// Like `brief`, but it keeps the end too, where a command says how it went.
    fn both_ends(self, code: &str, margin: &str, text: &str) -> String {
        let mut lines = Vec::from_iter(text.trim_end().lines().map(|line| (code, line)));
        let omitted = lines.len().saturating_sub(BRIEF_LINES);
        let notice = format!("… {}", count(omitted as u64, "more line"));
        if omitted > 0 && !self.full {
            lines.splice(BRIEF_LINES / 2..BRIEF_LINES / 2 + omitted, [(DIM, notice.as_str())]);
        }
        self.block(margin, usize::MAX, lines.into_iter())
    }

    fn block<'a>(self, margin: &str, limit: usize, mut lines: impl Iterator<Item = (&'a str, &'a str)>) -> String {
        let (limit, columns) = if self.full { (usize::MAX, usize::MAX) } else { (limit, BRIEF_COLUMNS) };
        // A diff's heading is a path, which may hold a line break.
        let show = |code, line: &str| {
            format!("{margin}{}\n", self.paint(code, &cut(&escape_controls(&line.replace('\n', " ")), columns)))
        };
        let shown: String = lines.by_ref().take(limit).map(|(code, line)| show(code, line)).collect();
        match lines.count() as u64 {
            0 => shown,
            more => shown + &show(DIM, &format!("… {}", count(more, "more line"))),
        }
    }

    /// Colours a unified diff. The caller must have escaped its control codes.
    pub fn patch(self, text: &str) -> String {
        let paint = |line: &str| {
            let body = line.trim_end_matches(['\r', '\n']);
            let code = match line.chars().next() {
                Some(' ') => "",
                Some('-') => RED,
                Some('+') => GREEN,
                _ => CYAN,
            };
            self.paint(code, body) + &line[body.len()..]
        };
        text.split_inclusive('\n').map(paint).collect()
    }

    pub fn diff(self, margin: &str, lines: &[diff::Line]) -> String {
        let code = |kind| match kind {
            Kind::Heading => CYAN,
            Kind::Same => "",
            Kind::Removed => RED,
            Kind::Added => GREEN,
        };
        self.block(margin, BRIEF_DIFF_LINES, lines.iter().map(|line| (code(line.kind), line.text.as_str())))
    }

    fn call(self, call: &Call) -> String {
        let [name, main_argument] = [&call.name, &call.main_argument].map(|text| one_line(text, BRIEF_COLUMNS));
        let has_failed = call.result.as_ref().is_some_and(|result| result.has_failed);
        let status =
            self.paint(if has_failed { RED } else { DIM }, &format!("({})", one_line(&call.status(), BRIEF_COLUMNS)));
        let arguments = if self.full { self.whole(DIM, "    ", &call.arguments) } else { String::new() };
        let result = call.result.as_ref().map(|outcome| match &outcome.diff[..] {
            [] => self.both_ends(if outcome.is_error { RED } else { DIM }, "  │ ", &outcome.text),
            lines => self.diff("  │ ", lines),
        });
        let inner: String = call.inner.iter().map(|(by, calls)| self.inner_calls(by, calls)).collect();
        format!(
            "• {} {main_argument} {status}\n{arguments}{inner}{}",
            self.paint(BOLD, &name),
            result.unwrap_or_default()
        )
    }

    fn inner_calls(self, by: &str, calls: &[Call]) -> String {
        let shown: String =
            [self.line(DIM, &format!("· {by}:"))].into_iter().chain(calls.iter().map(|call| self.call(call))).collect();
        shown.lines().map(|line| format!("    {line}\n")).collect()
    }

    fn entry(self, entry: &Entry) -> String {
        let summary = entry.summary().unwrap_or_default();
        match entry {
            Entry::Turn { .. } => format!("\n{}", self.line(CYAN, &format!("── {summary}"))),
            Entry::Prompt(text) => self.whole(BOLD, "> ", text),
            Entry::Note { from, text } if self.full => {
                self.line(DIM, &format!("· note from {from}")) + &self.whole(DIM, "  ┆ ", text)
            }
            Entry::Note { from, text } => {
                self.line(DIM, &format!("· note from {from}: {}", one_line(text, BRIEF_COLUMNS / 2)))
            }
            Entry::Reasoning(text) => self.brief(DIM, "  ┆ ", text),
            Entry::Reply(text) => self.whole("", "  ", text),
            Entry::Step { .. } => format!("\n{}", self.line(DIM, &summary)),
            Entry::Call(call) => self.call(call),
            Entry::OtherEvent(_) => self.line(DIM, &format!("· {summary}")),
            Entry::TurnEnd { is_completed, .. } => {
                let (code, mark) = if *is_completed { (GREEN, '✓') } else { (RED, '✗') };
                format!("\n{}", Self { full: true, ..self }.line(code, &format!("{mark} {summary}")))
            }
        }
    }
}

pub fn write(transcript: &Transcript, style: Style) -> String {
    let facts = transcript
        .facts()
        .into_iter()
        .map(|(label, fact)| format!("{} {}\n", style.paint(DIM, &format!("{label:11}")), one_line(&fact, usize::MAX)));
    let entries = transcript.entries.iter().map(|entry| style.entry(entry));
    [style.line(BOLD, transcript.heading())].into_iter().chain(facts).chain(entries).collect()
}
