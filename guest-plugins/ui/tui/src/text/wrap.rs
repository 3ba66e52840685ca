//! Fits lines to a width, without splitting a character from its marks.

use super::{Line, Span};
use std::ops::Range;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub fn plain(line: &Line) -> String {
    line.spans.iter().map(|span| &*span.content).collect()
}

/// The bytes of each row of `text`, which has no newline. There is at least one row, and together they are the whole
/// text. Spaces at the end of a row don't count towards its width.
pub fn break_rows(text: &str, width: usize, measure: impl Fn(&str) -> usize) -> Vec<Range<usize>> {
    let (mut rows, mut start, mut used) = (Vec::new(), 0, 0);
    // Where the row may end, and its width up to there.
    let (mut opening, mut has_word, mut may_break) = (None, false, false);
    for (at, grapheme) in text.grapheme_indices(true) {
        let (size, is_space) = (measure(grapheme), grapheme == " ");
        if !is_space && has_word && (may_break || size > 1) {
            opening = Some((at, used));
        }
        while !is_space && used > 0 && used + size > width {
            let (end, ended_width) = opening.take().unwrap_or((at, used));
            rows.push(start..end);
            (start, used) = (end, used - ended_width);
        }
        (used, has_word, may_break) = (used + size, has_word || !is_space, is_space || size > 1);
    }
    rows.push(start..text.len());
    rows
}

/// The part of a line at these bytes of its plain text.
pub fn slice(line: &Line, range: Range<usize>) -> Line {
    let mut end = 0;
    let part = |span: &Span| {
        let start = end;
        end += span.content.len();
        let (from, to) = (range.start.max(start), range.end.min(end));
        (from < to).then(|| Span::styled(span.content[from - start..to - start].to_string(), span.style))
    };
    Line::from_iter(line.spans.iter().filter_map(part))
}

pub fn wrap(line: &Line, width: usize) -> Vec<Line> {
    let text = plain(line);
    let row = |range: Range<usize>| slice(line, range.start..range.start + text[range].trim_end_matches(' ').len());
    break_rows(&text, width, str::width).into_iter().map(row).collect()
}

/// Wraps lines beside `marker`, which only the first row shows.
pub fn hang(marker: Span, lines: impl IntoIterator<Item = Line>, width: usize) -> Vec<Line> {
    let (indent, mut marker) = (marker.width(), Some(marker));
    let rows = lines.into_iter().flat_map(|line| wrap(&line, width.saturating_sub(indent)));
    let indented = |row: Line| {
        let margin = marker.take().or_else(|| (!row.spans.is_empty()).then(|| " ".repeat(indent).into()));
        Line::from_iter(margin.into_iter().chain(row.spans))
    };
    rows.map(indented).collect()
}

/// Cuts a line that is too wide, and says so with an ellipsis.
pub fn clip(line: Line, width: usize) -> Line {
    if line.width() <= width {
        return line;
    }
    let (text, mut used) = (plain(&line), 0);
    let overflows = |(_, grapheme): &(usize, &str)| {
        used += grapheme.width();
        used >= width
    };
    let mut clipped = slice(&line, 0..text.grapheme_indices(true).find(overflows).map_or(text.len(), |(at, _)| at));
    clipped.push_span(Span::styled("…", clipped.spans.last().map(|span| span.style).unwrap_or_default()));
    clipped
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::shown;
    use proptest::prelude::*;

    #[test]
    fn rows_end_between_words_or_wide_characters() {
        for (text, expected) in [
            ("one two three", "one two\nthree"),
            ("  indented-long", "  indent\ned-long"),
            ("a 漢字漢字漢字", "a 漢字漢\n字漢字"),
            ("cafe\u{301} ole\u{301} x", "cafe\u{301} ole\u{301}\nx"),
        ] {
            assert_eq!(shown(&wrap(&text.into(), 8)), expected);
        }
        assert_eq!(shown(&hang("› ".into(), ["one two".into(), "".into(), "x".into()], 6)), "› one\n  two\n\n  x");
        assert_eq!(shown(&[clip("漢字漢".into(), 5), clip("abcde".into(), 5)]), "漢字…\nabcde");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn rows_fit_and_lose_nothing(text in "(a|b| |漢|e\u{301}|👩‍🔬){0,60}", width in 2..12usize) {
            let rows = Vec::from_iter(break_rows(&text, width, str::width).into_iter().map(|row| &text[row]));
            prop_assert_eq!(rows.concat(), text.clone());
            prop_assert!(rows.iter().all(|row| row.trim_end().width() <= width), "{:?}", rows);
        }
    }
}
