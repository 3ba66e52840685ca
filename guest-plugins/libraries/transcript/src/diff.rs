//! Differences between texts, line by line.

use serde_json::Value;
use similar::{Algorithm, ChangeTag, capture_diff_slices, group_diff_ops};

const CONTEXT_LINES: usize = 3;
/// Longer texts are cut, because aligning them takes quadratic time at worst.
const MAX_LINES_TO_ALIGN: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Heading,
    Same,
    Removed,
    Added,
}

/// One line of a diff. `text` starts with the usual prefix for its kind, such as `+`.
#[derive(Debug, PartialEq)]
pub struct Line {
    pub kind: Kind,
    pub text: String,
}

fn heading(text: &str) -> Line {
    Line { kind: Kind::Heading, text: format!("@@ {text}") }
}

/// Returns the changed lines with some context. Each hunk has `title` as its heading.
pub fn between(title: &str, old: &str, new: &str) -> Vec<Line> {
    let same = old.lines().zip(new.lines()).take_while(|(old, new)| old == new).count();
    let [old, new] = [old, new]
        .map(|text| text.lines().skip(same.saturating_sub(CONTEXT_LINES)).take(MAX_LINES_TO_ALIGN).collect::<Vec<_>>());
    let mut lines = Vec::new();
    for hunk in group_diff_ops(capture_diff_slices(Algorithm::Myers, &old, &new), CONTEXT_LINES) {
        lines.push(heading(title));
        for (tag, texts) in hunk.iter().flat_map(|operation| operation.iter_slices(&old[..], &new[..])) {
            let (kind, mark) = match tag {
                ChangeTag::Equal => (Kind::Same, ' '),
                ChangeTag::Delete => (Kind::Removed, '-'),
                ChangeTag::Insert => (Kind::Added, '+'),
            };
            lines.extend(texts.iter().map(|text| Line { kind, text: format!("{mark}{text}") }));
        }
    }
    lines
}

/// Builds the diff from a tool result's metadata, `{diffs: [{path, oldText, newText}], truncated?}`.
pub(crate) fn from_tool_meta(meta: &Value) -> Vec<Line> {
    let hunks = meta["diffs"].as_array().into_iter().flatten().flat_map(|hunk| {
        let [path, old, new] = ["path", "oldText", "newText"].map(|key| hunk[key].as_str().unwrap_or_default());
        between(path, old, new)
    });
    hunks.chain((meta["truncated"] == true).then(|| heading("the rest of the change was not logged"))).collect()
}

pub fn joined(lines: &[Line]) -> String {
    lines.iter().flat_map(|line| [&line.text, "\n"]).collect()
}
