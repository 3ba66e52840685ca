//! Replaces text as the model saw it, and keeps every byte that the model did not mean to change.

use crate::alignment::MAX_LINES_TO_ALIGN;
use crate::normalize::{self, REPLACEMENT_CHAR};
use similar::{Algorithm, DiffOp, capture_diff_slices};

#[derive(Debug, PartialEq)]
pub enum ReplaceError {
    Empty,
    Unchanged,
    NotFound,
    Ambiguous {
        first_line: usize,
        second_line: usize,
    },
    /// The new text has U+FFFD where it could stand for any of several invalid sequences.
    AmbiguousBytes,
    TooLarge,
}

pub struct Replacement {
    old: String,
    new: String,
    all: bool,
    /// The origin of each line of `new`.
    origins: Vec<Origin>,
}

#[derive(Clone, Copy)]
struct Origin {
    /// The line of `old` whose line ending the new line takes.
    line: usize,
    /// Whether the new line equals that old line, in which case the file's bytes for it are kept.
    kept: bool,
}

impl Replacement {
    pub fn new(old: &str, new: &str, all: bool) -> Result<Self, ReplaceError> {
        let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
        if old.is_empty() {
            return Err(ReplaceError::Empty);
        }
        if old == new {
            return Err(ReplaceError::Unchanged);
        }
        let origins = align(&old.split('\n').collect::<Vec<_>>(), &new.split('\n').collect::<Vec<_>>());
        Ok(Self { old, new, all, origins })
    }

    /// Returns the new content and the number of replacements.
    pub fn apply(&self, file: &[u8], max_bytes: usize) -> Result<(Vec<u8>, usize), ReplaceError> {
        let text = normalize::text(file);
        self.check_matches(&text)?;
        let (mut byte_offset, mut ending_from) = (normalize::byte_offsets(file), endings(file));
        let mut result = Vec::with_capacity(file.len() + self.new.len());
        let (mut copied, mut count) = (0, 0);
        for (start, _) in text.match_indices(&self.old) {
            let (start, end) = (byte_offset(start), byte_offset(start + self.old.len()));
            result.extend_from_slice(&file[copied..start]);
            self.rewrite(&file[start..end], ending_from(end), &mut result)?;
            (copied, count) = (end, count + 1);
            if result.len() > max_bytes {
                return Err(ReplaceError::TooLarge);
            }
        }
        result.extend_from_slice(&file[copied..]);
        if result.len() > max_bytes { Err(ReplaceError::TooLarge) } else { Ok((result, count)) }
    }

    /// Checks that `old` occurs, and that it occurs only once unless `all` is set. Overlapping matches are ambiguous
    /// too.
    fn check_matches(&self, text: &str) -> Result<(), ReplaceError> {
        let first = text.find(&self.old).ok_or(ReplaceError::NotFound)?;
        let next = text.ceil_char_boundary(first + 1);
        let line_at = |offset: usize| text[..offset].matches('\n').count() + 1;
        match text[next..].find(&self.old).filter(|_| !self.all) {
            Some(gap) => Err(ReplaceError::Ambiguous { first_line: line_at(first), second_line: line_at(next + gap) }),
            None => Ok(()),
        }
    }

    /// `last_ending` is the line ending of the line on which the match ends.
    fn rewrite(&self, matched: &[u8], last_ending: &'static [u8], result: &mut Vec<u8>) -> Result<(), ReplaceError> {
        let mut old_lines: Vec<(&[u8], &[u8])> = Vec::new();
        let mut rest = matched;
        while let Some(newline) = memchr::memchr(b'\n', rest) {
            let ending = ending_at(rest, newline);
            old_lines.push((&rest[..newline + 1 - ending.len()], ending));
            rest = &rest[newline + 1..];
        }
        // A match that ends with a newline includes nothing of the next line, so that line's ending is not used.
        let last_ending = old_lines.last().filter(|_| rest.is_empty()).map_or(last_ending, |(_, ending)| ending);
        old_lines.push((rest, last_ending));

        let mut replaced_bytes = self.replaced_bytes(&old_lines)?.into_iter();
        for (index, (line, origin)) in self.new.split('\n').zip(&self.origins).enumerate() {
            let (bytes, ending) = old_lines[origin.line];
            if origin.kept {
                result.extend_from_slice(bytes);
            } else {
                for (position, segment) in line.split(REPLACEMENT_CHAR).enumerate() {
                    if position > 0 {
                        result.extend_from_slice(replaced_bytes.next().unwrap_or(REPLACEMENT_CHAR.as_bytes()));
                    }
                    result.extend_from_slice(segment.as_bytes());
                }
            }
            if index + 1 < self.origins.len() {
                result.extend_from_slice(ending);
            }
        }
        Ok(())
    }

    /// Returns the bytes to write for each U+FFFD in the changed lines of the new text. They are the bytes that U+FFFD
    /// stood for in the old text.
    fn replaced_bytes<'a>(&self, old_lines: &[(&'a [u8], &[u8])]) -> Result<Vec<&'a [u8]>, ReplaceError> {
        let changed = self.new.split('\n').zip(&self.origins).filter(|(_, origin)| !origin.kept);
        let wanted: usize = changed.map(|(line, _)| line.matches(REPLACEMENT_CHAR).count()).sum();
        if wanted == 0 {
            return Ok(Vec::new());
        }
        let mut unused: Vec<&[u8]> = old_lines.iter().map(|(bytes, _)| *bytes).collect();
        self.origins.iter().filter(|origin| origin.kept).for_each(|origin| unused[origin.line] = b"");
        let unused: Vec<&[u8]> = unused.into_iter().flat_map(normalize::replaced_bytes).collect();
        if unused.len() == wanted {
            return Ok(unused);
        }
        let mut all = old_lines.iter().flat_map(|(bytes, _)| normalize::replaced_bytes(bytes));
        let only = all.next().unwrap_or(REPLACEMENT_CHAR.as_bytes());
        if all.all(|bytes| bytes == only) { Ok(vec![only; wanted]) } else { Err(ReplaceError::AmbiguousBytes) }
    }
}

fn align(old: &[&str], new: &[&str]) -> Vec<Origin> {
    let at = |line: usize, text: &str| Origin { line, kept: old[line] == text };
    if old.len().max(new.len()) > MAX_LINES_TO_ALIGN {
        let same_end = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
        let line_for = |index: usize| match new.len() - index {
            from_end if from_end <= same_end => old.len() - from_end,
            _ => index.min(old.len() - 1),
        };
        return new.iter().enumerate().map(|(index, text)| at(line_for(index), text)).collect();
    }
    let mut origins = Vec::with_capacity(new.len());
    // An operation's own position in the old text is unreliable for an insertion, so it is counted here.
    let mut start = 0;
    for (_, old_range, new_range) in capture_diff_slices(Algorithm::Myers, old, new).iter().map(DiffOp::as_tag_tuple) {
        let last = (start + old_range.len()).saturating_sub(1);
        origins.extend(new[new_range].iter().enumerate().map(|(index, text)| at((start + index).min(last), text)));
        start += old_range.len();
    }
    origins
}

/// Returns a function from an offset to the line ending of its line. The offsets must be in ascending order. A last
/// line without an ending takes that of the line before it.
fn endings(file: &[u8]) -> impl FnMut(usize) -> &'static [u8] {
    let last = memchr::memrchr(b'\n', file);
    let mut newlines = memchr::memchr_iter(b'\n', file).peekable();
    move |offset| {
        while newlines.next_if(|newline| *newline < offset).is_some() {}
        newlines.peek().copied().or(last).map_or(b"\n", |newline| ending_at(file, newline))
    }
}

fn ending_at(bytes: &[u8], newline: usize) -> &'static [u8] {
    if bytes[..newline].ends_with(b"\r") { b"\r\n" } else { b"\n" }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn edit(file: &[u8], old: &str, new: &str, all: bool) -> Result<String, ReplaceError> {
        Ok(Replacement::new(old, new, all)?.apply(file, 99_999)?.0.escape_ascii().to_string())
    }

    #[test]
    fn only_the_edited_bytes_change() {
        let cases: &[(&[u8], &str, &str, &[u8])] = &[
            (b"\xef\xbb\xbfa\r\nb\r\nc\n", "a\nb", "x\ny", b"\xef\xbb\xbfx\r\ny\r\nc\n"),
            (b"a\r\nb\r\n", "a\r\nb", "x\r\ny", b"x\r\ny\r\n"),
            (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
            (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd\n", "x\nb\nc\ny\n", b"x\r\nb\nc\r\ny\n"),
            (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "b\nc\nd", b"b\nc\r\nd\n"),
            (b"a\nb\r\nc\n", "b", "b\nnew", b"a\nb\r\nnew\r\nc\n"),
            (b"a\nb\r\nc\n", "b\n", "new\nb\nnew\n", b"a\nnew\r\nb\r\nnew\r\nc\n"),
            (b"a\r\nb", "b", "b\nc\n", b"a\r\nb\r\nc\r\n"),
            (b"a", "a", "a\nb", b"a\nb"),
            (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
            (b"a\rb\r", "b", "c", b"a\rc\r"),
            (b"caf\xe9 = 1\n", "1", "2", b"caf\xe9 = 2\n"),
            (
                b"\xe9=1\n\xff\n\xfc=1",
                "\u{fffd}=1\n\u{fffd}\n\u{fffd}=1",
                "\u{fffd}=2\n\u{fffd}\n\u{fffd}=3",
                b"\xe9=2\n\xff\n\xfc=3",
            ),
            (b"caf\xe9\n", "caf\u{fffd}", "caf\u{fffd} caf\u{fffd}", b"caf\xe9 caf\xe9\n"),
            (b"caf\xe9\n", "caf\u{fffd}", "caf\u{e9}", b"caf\xc3\xa9\n"),
            (b"a", "a", "\u{fffd}$&\\1", b"\xef\xbf\xbd$&\\1"),
        ];
        for (file, old, new, expected) in cases {
            assert_eq!(edit(file, old, new, false), Ok(expected.escape_ascii().to_string()), "{old:?} to {new:?}");
        }
    }

    #[test]
    fn each_replacement_follows_its_own_line() {
        assert_eq!(edit(b"x\r\nx\nx", "x", "y\nz", true).unwrap(), r"y\r\nz\r\ny\nz\ny\nz");
    }

    #[test]
    fn a_text_too_long_to_align_keeps_its_bytes_at_both_ends() {
        let lines = "a\r\nb\n".repeat(MAX_LINES_TO_ALIGN);
        let edited =
            edit(format!("{lines}x\n{lines}").as_bytes(), &format!("{lines}x\n{lines}"), &lines.repeat(2), false);
        assert!(edited.unwrap() == lines.repeat(2).as_bytes().escape_ascii().to_string());
    }

    #[test]
    fn an_invalid_or_ambiguous_replacement_is_refused() {
        let ambiguous = |first_line, second_line| ReplaceError::Ambiguous { first_line, second_line };
        let cases: [(&[u8], &str, &str, ReplaceError); 7] = [
            (b"a", "", "b", ReplaceError::Empty),
            (b"a\n", "a\r\n", "a\n", ReplaceError::Unchanged),
            (b"a", "b", "c", ReplaceError::NotFound),
            (b"x\na\r\n\r\na", "a", "b", ambiguous(2, 4)),
            (b"aaa", "aa", "b", ambiguous(1, 1)),
            (b"\xe9 \xfc", "\u{fffd} \u{fffd}", "\u{fffd}", ReplaceError::AmbiguousBytes),
            (b"a", "a", &"b".repeat(100_000), ReplaceError::TooLarge),
        ];
        for (file, old, new, refusal) in cases {
            assert_eq!(edit(file, old, new, false), Err(refusal));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_model_sees_a_plain_replacement_and_the_rest_stays(
            before in "(a|é|#|\n|\r\n){0,9}",
            middle in "(a|é|#|\n|\r\n){0,12}",
            new in "(a|b|\u{fffd}|\n){0,12}",
            after in "(a|é|#|\n|\r\n){0,9}",
        ) {
            let latin1 = |text: &str| text.bytes().map(|byte| if byte == b'#' { 0xff } else { byte }).collect::<Vec<_>>();
            let file = latin1(&format!("{before}<{middle}>{after}"));
            let old = normalize::text(&latin1(&format!("<{middle}>"))).into_owned();
            let (edited, _) = Replacement::new(&old, &new, false).unwrap().apply(&file, 999).unwrap();
            prop_assert_eq!(normalize::text(&edited), normalize::text(&file).replace(&old, &new));
            prop_assert!(edited.starts_with(&latin1(&before)) && edited.ends_with(&latin1(&after)));
        }
    }
}
