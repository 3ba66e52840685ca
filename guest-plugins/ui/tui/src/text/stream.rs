//! Markdown that arrives in pieces. Rows are given out once they can no longer change, so that little stays live.

use super::Line;
use super::markdown::{self, Rendered};

/// The last rows can still change: a word grows, or a mark of emphasis closes.
const UNSETTLED_ROWS: usize = 2;

#[derive(Default)]
pub struct Stream {
    text: String,
    /// The rows before this byte have been given out. It is a place in the source, and so holds at any width.
    printed: usize,
    /// The start of the block that `printed` lies in. What comes before it need not be parsed again.
    block: usize,
    /// The rows that may still change, and the length of the text and the width that they are for.
    unsettled: (Vec<Line>, usize, usize),
}

impl Stream {
    pub fn push(&mut self, more: &str) {
        self.text.push_str(more);
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn has_printed(&self) -> bool {
        self.printed > 0
    }

    pub fn unsettled(&self) -> &[Line] {
        &self.unsettled.0
    }

    /// The rows that have settled since the last call.
    pub fn take_settled(&mut self, width: usize) -> Vec<Line> {
        if (self.unsettled.1, self.unsettled.2) == (self.text.len(), width) {
            return Vec::new();
        }
        let Rendered { mut rows, blocks } = self.render(width);
        let candidates = &rows[..(rows.len() + 1).saturating_sub(UNSETTLED_ROWS)];
        let cut = candidates.iter().enumerate().skip(1).rev().find_map(|(index, row)| Some((index, row.start?)));
        let settled = Vec::from_iter(rows.drain(..cut.map_or(0, |(index, _)| index)).map(|row| row.line));
        if let Some((_, start)) = cut {
            // Only a blank line makes sure that a block is no part of the one before it.
            let follows_blank = |block: &usize| *block <= start && self.text[..self.block + block].ends_with("\n\n");
            let block = blocks.into_iter().rfind(follows_blank).unwrap_or(0);
            (self.printed, self.block) = (self.block + start, self.block + block);
        }
        self.unsettled = (rows.into_iter().map(|row| row.line).collect(), self.text.len(), width);
        settled
    }

    /// The rows that have not been given out, for a text that is complete.
    pub fn rest(&self, width: usize) -> Vec<Line> {
        self.render(width).rows.into_iter().map(|row| row.line).collect()
    }

    fn render(&self, width: usize) -> Rendered {
        markdown::render(&self.text[self.block..], self.printed - self.block, width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::shown;
    use proptest::prelude::*;

    const BLOCKS: [&str; 9] = [
        "## A heading",
        "Words that go on and on, with **some bold** and `a bit of code`, and then 漢字漢字漢字漢字 and more of them.",
        "See [the docs](https://example.com/docs) &amp; more\non a second line\nand a third.",
        "- one item that is long enough to need a second row\n  - a nested one\n- [x] done",
        "```rust\n/* a comment\n\nthat goes on */\nfn main() {\n\tlet a = 1;\n}\n```",
        "| Name | Value |\n|---|---|\n| a | 1 |\n| a longer name | 2 |\n| c | 3 |",
        "> a quote that is long enough to need a second row\n> and more",
        "---",
        "Steps:\n1. first\n   ```sh\n   ls\n   cd a\n   ```\n2. second\n3. third",
    ];

    fn streamed(source: &str, piece: usize, width_at: impl Fn(usize) -> usize) -> String {
        let (mut stream, mut printed) = (Stream::default(), Vec::new());
        for (index, piece) in Vec::from_iter(source.chars()).chunks(piece).enumerate() {
            stream.push(&String::from_iter(piece));
            printed.extend(stream.take_settled(width_at(index)));
            assert!(stream.unsettled().len() < 16, "{}", shown(stream.unsettled()));
        }
        shown(&[printed, stream.rest(width_at(0))].concat())
    }

    fn document() -> impl Strategy<Value = String> {
        proptest::sample::subsequence(&BLOCKS, 1..6).prop_shuffle().prop_map(|blocks| blocks.join("\n\n"))
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_stream_prints_what_the_whole_text_would(source in document(), piece in 1..30usize, width in 40..80usize) {
            prop_assert_eq!(streamed(&source, piece, |_| width), shown(&markdown::lines(&source, width)));
        }

        #[test]
        fn resizing_neither_loses_nor_repeats_text(source in document(), piece in 1..30usize) {
            let letters = |text: String| text.replace(|c: char| !c.is_alphanumeric(), "");
            let resized = streamed(&source, piece, |index| 40 + index * 7 % 50);
            prop_assert_eq!(letters(resized), letters(shown(&markdown::lines(&source, 80))));
        }

        #[test]
        fn no_text_is_fatal(source in "(a|漢| |\t|\n|\n\n|\r|- |1\\. |> |`|```|\\||-|\\*|\\[|\\]\\(|\\)|<a>|&#27;|    ){0,60}") {
            let mut stream = Stream::default();
            for piece in source.chars() {
                stream.push(&piece.to_string());
                stream.take_settled(10);
            }
        }
    }
}
