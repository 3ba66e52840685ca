//! The few lines of a file that tell the model what an edit did, or why it found nothing.

use crate::alignment::Alignment;
use crate::normalize;
use dsh_sdk::text;
use std::collections::{BTreeMap, BTreeSet};

const CONTEXT_LINES: usize = 2;
const MAX_LINES: usize = 30;
const MAX_LINE_CHARS: usize = 200;
/// Past this many lines, only those that are equal apart from white space are found.
const MAX_LINES_TO_COMPARE: usize = 20_000;
const MIN_SIMILARITY: f64 = 0.6;

/// The changed places as they now stand, with their line numbers.
pub fn changed(before: &[u8], after: &[u8]) -> String {
    let (before, after) = (normalize::text(before), normalize::text(after));
    let Alignment { skipped, new, hunks, .. } = Alignment::of(before.lines(), after.lines(), CONTEXT_LINES);
    let shown = BTreeSet::from_iter(hunks.iter().flatten().flat_map(|operation| operation.new_range()));
    numbered(shown.into_iter().map(|index| (skipped + index, new[index])))
}

/// The lines of `file` that are most like `wanted`, if any are near.
pub fn nearest(file: &[u8], wanted: &str) -> Option<String> {
    let squeezed = |line: &str| String::from_iter(text::first_chars(line, MAX_LINE_CHARS).split_whitespace());
    let (file, wanted) = (normalize::text(file), Vec::from_iter(wanted.lines().take(MAX_LINES).map(squeezed)));
    let (anchor, longest) = wanted.iter().enumerate().max_by_key(|(_, line)| line.len())?;
    // Each line that is like one of the wanted lines votes for where the text would start.
    let mut votes = BTreeMap::<usize, f64>::new();
    for (index, line) in file.lines().map(squeezed).enumerate().filter(|(_, line)| !line.is_empty()) {
        let equal = wanted.iter().enumerate().filter(|(_, other)| **other == line).map(|(at, _)| (at, 1.0));
        let alike = (index < MAX_LINES_TO_COMPARE && line != *longest).then(|| match line.contains(longest.as_str()) {
            true => (anchor, 0.9),
            false => (anchor, strsim::sorensen_dice(&line, longest)),
        });
        for (at, similarity) in equal.chain(alike).filter(|(_, similarity)| *similarity >= MIN_SIMILARITY) {
            *votes.entry(index.saturating_sub(at)).or_default() += similarity * wanted[at].len() as f64;
        }
    }
    let enough = wanted.iter().map(String::len).sum::<usize>() as f64 / 4.0;
    let (start, _) = votes.into_iter().rev().filter(|(_, sum)| *sum > enough).max_by(|a, b| a.1.total_cmp(&b.1))?;
    Some(numbered(file.lines().enumerate().skip(start).take(wanted.len())))
}

/// Lines are given by their index, and shown as `read` shows them.
fn numbered<'a>(mut lines: impl Iterator<Item = (usize, &'a str)>) -> String {
    let (mut shown, mut expected) = (Vec::new(), None);
    for (index, line) in lines.by_ref().take(MAX_LINES) {
        shown.extend(expected.replace(index + 1).filter(|expected| *expected != index).map(|_| "...".into()));
        let start = text::first_chars(line, MAX_LINE_CHARS);
        shown.push(format!("{}: {start}{}", index + 1, if start.len() < line.len() { "... [line cut]" } else { "" }));
    }
    shown.extend(lines.next().map(|_| "(More lines have changed.)".into()));
    shown.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_changed_place_is_shown_with_its_neighbours() {
        let before: String = (1..=20).map(|number| format!("l{number}\r\n")).collect();
        let after = before.replace("l3\r\n", "").replace("l20", "end");
        assert_eq!(
            changed(before.as_bytes(), after.as_bytes()),
            "1: l1\n2: l2\n3: l4\n4: l5\n...\n17: l18\n18: l19\n19: end"
        );
    }

    #[test]
    fn the_nearest_text_is_found_despite_white_space_and_small_slips() {
        let file = b"import os\n\ndef total(items):\n\treturn sum(items)\n";
        for (wanted, found) in [
            ("def total( items ):", Some("3: def total(items):")),
            ("def totals(items):\n    return sum(items)", Some("3: def total(items):\n4: \treturn sum(items)")),
            ("class Unrelated:", None),
            (" ", None),
        ] {
            assert_eq!(nearest(file, wanted).as_deref(), found, "{wanted}");
        }
    }
}
