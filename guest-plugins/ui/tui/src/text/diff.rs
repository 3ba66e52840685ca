//! Colours differences.

use super::{ACCENT, BAD, BOLD, DIM, GOOD, Line, PLAIN, span};
use dsh_transcript::diff::{self, Kind};

/// The changed lines with some context, and how many were added and removed.
#[derive(Default)]
pub struct Changes {
    pub lines: Vec<Line>,
    pub added: usize,
    pub removed: usize,
}

pub fn between(old: &str, new: &str) -> Changes {
    let mut changes = Changes::default();
    for diff::Line { kind, text } in diff::between("", old, new).into_iter().skip(1) {
        let (text, style) = match kind {
            Kind::Heading => ("⋮", DIM),
            Kind::Same => (&*text, DIM),
            Kind::Removed => (&*text, BAD),
            Kind::Added => (&*text, GOOD),
        };
        changes.added += usize::from(kind == Kind::Added);
        changes.removed += usize::from(kind == Kind::Removed);
        changes.lines.push(span(text, style).into());
    }
    changes
}

pub fn is_unified(text: &str) -> bool {
    text.contains("\n+++ ") && text.contains("\n@@ ")
}

pub fn unified(text: &str) -> Vec<Line> {
    let style = |line: &str| match line.as_bytes() {
        _ if ["diff ", "--- ", "+++ "].iter().any(|start| line.starts_with(start)) => BOLD,
        [b'@', b'@', ..] => ACCENT,
        [b'+', ..] => GOOD,
        [b'-', ..] => BAD,
        _ => PLAIN,
    };
    text.lines().map(|line| span(line, style(line)).into()).collect()
}
