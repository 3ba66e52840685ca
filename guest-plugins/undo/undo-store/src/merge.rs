//! Applies a change to a path that somebody else may have changed too. This module does no I/O.

use crate::change::{Loaded, Node};
use imara_diff::{Algorithm, Diff, InternedInput, Interner};
use std::ops::Range;

/// Lines of the old text, and the lines of the new one that take their place.
pub struct Edit {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// Each line keeps its end.
pub fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

pub fn edits(old: &[&[u8]], new: &[&[u8]]) -> Vec<Edit> {
    let mut interner = Interner::new(old.len() + new.len());
    let [before, after] = [old, new].map(|lines| lines.iter().map(|line| interner.intern(*line)).collect());
    let input = InternedInput { before, after, interner };
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    let widen = |range: Range<u32>| range.start as usize..range.end as usize;
    diff.hunks().map(|hunk| Edit { old: widen(hunk.before), new: widen(hunk.after) }).collect()
}

/// What `current` becomes by the change from `from` to `to`. The result is absent if the two changes conflict.
pub fn apply(current: &Loaded, from: &Loaded, to: &Loaded) -> Option<Loaded> {
    if current == from || current == to {
        return Some(to.clone());
    }
    match (current, from, to) {
        (
            Node::File { mode, content },
            Node::File { mode: old_mode, content: old },
            Node::File { mode: new_mode, content: new },
        ) => Some(Node::File {
            mode: *if mode == old_mode { new_mode } else { mode },
            content: merge(old, content, new)?,
        }),
        // A folder's own content is only its mode.
        (Node::Folder { .. }, _, Node::Folder { .. }) => Some(current.clone()),
        (Node::Folder { .. }, Node::Folder { .. }, _) => Some(to.clone()),
        // A file and a folder swap in two steps, between which a run may have been killed.
        (Node::Absent, ..) if from.is_folder() != to.is_folder() => Some(to.clone()),
        _ => None,
    }
}

/// A three-way merge by lines. Edits conflict if no unchanged line lies between them, unless they are the same.
fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    if ours == base || ours == theirs {
        return Some(theirs.into());
    }
    if theirs == base {
        return Some(ours.into());
    }
    if [base, ours, theirs].iter().any(|text| text.contains(&0)) {
        return None;
    }
    let base = lines(base);
    let replacements = |side| {
        let side = lines(side);
        edits(&base, &side).into_iter().map(move |edit| (edit.old.start, edit.old.end, side[edit.new].concat()))
    };
    let mut all = Vec::from_iter(replacements(ours).chain(replacements(theirs)));
    all.sort();
    all.dedup();
    let (mut merged, mut done) = (Vec::new(), None);
    for (start, end, text) in all {
        if done.is_some_and(|done| start <= done) {
            return None;
        }
        merged.extend(base[done.unwrap_or(0)..start].concat());
        merged.extend(text);
        done = Some(end);
    }
    merged.extend(base[done.unwrap_or(0)..].concat());
    Some(merged)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn merged(base: &str, ours: &str, theirs: &str) -> Option<String> {
        merge(base.as_bytes(), ours.as_bytes(), theirs.as_bytes()).map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn edits_merge_unless_they_touch() {
        assert_eq!(merged("a\r\nb\r\nc", "A\r\nb\r\nc", "a\r\nb\r\nC\n").unwrap(), "A\r\nb\r\nC\n");
        assert_eq!(merged("a\nb\nc\n", "A\nb\nC\n", "A\nb\nc\n").unwrap(), "A\nb\nC\n");
        assert_eq!(merged("a\nb\n", "A\nb\n", "a\nB\n"), None);
        assert_eq!(merged("a\n", "a\nb\n", "a\nc\n"), None);
        assert_eq!(merged("a\n\0\nc\n", "A\n\0\nc\n", "a\n\0\nC\n"), None);
    }

    #[test]
    fn a_mode_and_a_content_merge_apart() {
        let file = |mode, text: &str| Node::File { mode, content: text.as_bytes().to_vec() };
        assert_eq!(apply(&file(0o700, "\0b"), &file(0o644, "\0b"), &file(0o644, "\0a")), Some(file(0o700, "\0a")));
        assert_eq!(apply(&file(0o600, "mine"), &file(0o600, "a"), &file(0o755, "a")), Some(file(0o755, "mine")));
        assert_eq!(apply(&file(0o644, "mine"), &file(0o644, "a"), &Node::Absent), None);
        assert_eq!(apply(&Node::Absent, &file(0o644, "b"), &file(0o644, "a")), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn edits_to_two_halves_both_last(halves in prop::array::uniform2("([a-c]\n){0,8}"), tails in prop::array::uniform2("([x-z]\n){0,8}")) {
            let text = |head: usize, tail: usize| format!("{}1\n2\n3\n{}", halves[head], tails[tail]);
            prop_assert_eq!(merged(&text(0, 0), &text(1, 0), &text(0, 1)), Some(text(1, 1)));
        }
    }
}
