//! Writes changes as a unified diff, with git's headers. This module does no I/O.

use crate::change::{Loaded, Node};
use crate::merge::{self, Edit};
use crate::wording::quoted;
use dsh_sdk::text::escape_controls;

const CONTEXT_LINES: usize = 3;
const NOWHERE: &str = "/dev/null";

#[derive(Default)]
pub struct Patch {
    pub text: String,
    /// Control codes were spelled out, so the text no longer applies as a patch.
    pub is_escaped: bool,
}

/// The mode as git writes it, and the bytes. A folder has neither.
fn parts(node: &Loaded) -> Option<(u32, &[u8])> {
    match node {
        Node::File { mode, content } => Some((0o100000 | mode, content)),
        Node::Link { target } => Some((0o120000, target)),
        _ => None,
    }
}

impl Patch {
    pub fn add(&mut self, path: &[u8], before: &Loaded, after: &Loaded) {
        if let (Node::File { .. }, Node::Link { .. }) | (Node::Link { .. }, Node::File { .. }) = (before, after) {
            self.add(path, before, &Node::Absent);
            return self.add(path, &Node::Absent, after);
        }
        let (old, new) = (parts(before), parts(after));
        let modes = match (old, new) {
            (None, None) => return,
            (None, Some((mode, _))) => format!("new file mode {mode:o}\n"),
            (Some((mode, _)), None) => format!("deleted file mode {mode:o}\n"),
            (Some((old, _)), Some((new, _))) if old != new => format!("old mode {old:o}\nnew mode {new:o}\n"),
            _ => String::new(),
        };
        let [a, b] = [b"a/", b"b/"].map(|prefix| quoted(&[prefix, path].concat()));
        self.text += &format!("diff --git {a} {b}\n{modes}");
        let (a, b) = (if old.is_some() { &a } else { NOWHERE }, if new.is_some() { &b } else { NOWHERE });
        let [old, new] = [old, new].map(|side| side.map_or(&[][..], |(_, bytes)| bytes));
        if old == new {
            return;
        }
        if [old, new].iter().any(|bytes| bytes.contains(&0) || str::from_utf8(bytes).is_err()) {
            self.text += &format!("Binary files {a} and {b} differ\n");
        } else {
            // A tab tells `patch` where a name with a space ends.
            let [a, b] = [a, b].map(|name| format!("{name}{}", if name.contains(' ') { "\t" } else { "" }));
            self.text += &format!("--- {a}\n+++ {b}\n");
            self.add_hunks(&merge::lines(old), &merge::lines(new));
        }
    }

    fn add_hunks(&mut self, old: &[&[u8]], new: &[&[u8]]) {
        let edits = merge::edits(old, new);
        for hunk in edits.chunk_by(|earlier, later| later.old.start - earlier.old.end <= 2 * CONTEXT_LINES) {
            let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
            let (above, below) = (first.old.start.min(CONTEXT_LINES), (old.len() - last.old.end).min(CONTEXT_LINES));
            let range = |start: usize, end: usize| match end + below - (start - above) {
                0 => format!("{start},0"),
                count => format!("{},{count}", start - above + 1),
            };
            let (old_range, new_range) = (range(first.old.start, last.old.end), range(first.new.start, last.new.end));
            self.text += &format!("@@ -{old_range} +{new_range} @@\n");
            let mut shown = first.old.start - above;
            for Edit { old: removed, new: added } in hunk {
                self.add_lines(' ', &old[shown..removed.start]);
                self.add_lines('-', &old[removed.clone()]);
                self.add_lines('+', &new[added.clone()]);
                shown = removed.end;
            }
            self.add_lines(' ', &old[shown..shown + below]);
        }
    }

    fn add_lines(&mut self, mark: char, lines: &[&[u8]]) {
        for line in lines.iter().map(|line| String::from_utf8_lossy(line)) {
            let body = line.strip_suffix("\r\n").or(line.strip_suffix('\n')).unwrap_or(&line);
            let (shown, end) = (escape_controls(body), &line[body.len()..]);
            self.is_escaped |= shown != body;
            self.text.push(mark);
            self.text += &shown;
            self.text += if end.is_empty() { "\n\\ No newline at end of file\n" } else { end };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(text: &str) -> Loaded {
        Node::File { mode: 0o644, content: text.into() }
    }

    fn patch(before: Loaded, after: Loaded) -> Patch {
        let mut patch = Patch::default();
        patch.add(b"f", &before, &after);
        patch
    }

    #[test]
    fn a_new_file_starts_at_line_zero_and_says_that_its_end_is_missing() {
        let expected = "diff --git a/f b/f\nnew file mode 100644\n--- /dev/null\n+++ b/f\n@@ -0,0 +1,2 @@\n+a\r\n+b\n\
                        \\ No newline at end of file\n";
        assert_eq!(patch(Node::Absent, file("a\r\nb")).text, expected);
    }

    #[test]
    fn control_codes_are_spelled_out_and_a_line_end_is_not() {
        let escaped = patch(file(""), file("\x1b[2J\rx\n"));
        assert!(escaped.is_escaped && escaped.text.ends_with("+\\u{1b}[2J\\rx\n"));
        assert!(!patch(file(""), file("a\tb\r\n")).is_escaped);
    }
}
