//! Text that is being typed, with the usual editing keys.

use super::View;
use crate::input::Key;
use crate::screen::Position;
use crate::text::{ACCENT, Line, PLAIN, Span, break_rows, clean, span};
use dsh_transcript::humanize::count;
use std::ops::Range;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// A longer paste is folded.
const MAX_PASTED_LINES: usize = 10;
const MAX_PASTED_BYTES: usize = 1000;
/// A longer text is folded even if the user wrote it, since every key lays all of it out.
const MAX_EDITED_BYTES: usize = 20_000;
/// A folded text is one character from here on, the last private plane, so that it moves and is deleted as a whole.
const FIRST_FOLD: u32 = 0x10_0000;

#[derive(Clone, Default)]
pub struct Editor {
    buffer: String,
    cursor: usize,
    /// Each folded text, and its label.
    folds: Vec<(String, String)>,
    killed: String,
}

fn fold_index(character: char) -> Option<usize> {
    u32::from(character).checked_sub(FIRST_FOLD).map(|index| index as usize)
}

impl Editor {
    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty()
    }

    /// The text, with what was folded.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for character in self.buffer.chars() {
            match self.fold(character) {
                Some((folded, _)) => text.push_str(folded),
                None => text.push(character),
            }
        }
        text
    }

    pub fn take(&mut self) -> String {
        let text = self.text();
        self.set("");
        text
    }

    pub fn set(&mut self, text: &str) {
        (self.buffer, self.cursor) = Default::default();
        // What was killed may still be put back.
        if !self.killed.contains(|character| fold_index(character).is_some()) {
            self.folds.clear();
        }
        self.insert(text, text.len() > MAX_EDITED_BYTES);
    }

    pub fn paste(&mut self, text: &str) {
        self.insert(text, text.len() > MAX_PASTED_BYTES || text.lines().count() > MAX_PASTED_LINES);
    }

    pub fn before_cursor(&self) -> &str {
        &self.buffer[..self.cursor]
    }

    /// Puts `text` in place of the `bytes` before the cursor.
    pub fn replace_before_cursor(&mut self, bytes: usize, text: &str) {
        self.remove(self.cursor - bytes..self.cursor);
        self.insert(text, false);
    }

    /// Returns false if the key does nothing here, as Up in the first row.
    pub fn press(&mut self, key: Key, width: usize) -> bool {
        let (before, after) = self.buffer.split_at(self.cursor);
        let line = before.rfind('\n').map_or(0, |at| at + 1)..self.cursor + after.find('\n').unwrap_or(after.len());
        let previous = self.cursor - before.graphemes(true).next_back().map_or(0, str::len);
        let next = self.cursor + after.graphemes(true).next().map_or(0, str::len);
        let is_word = |character: char| character.is_alphanumeric() || character == '_';
        let word_start = || before.trim_end_matches(|it| !is_word(it)).trim_end_matches(is_word).len();
        let word_end =
            || self.buffer.len() - after.trim_start_matches(|it| !is_word(it)).trim_start_matches(is_word).len();
        match key {
            Key::Char(character) => self.insert(character.encode_utf8(&mut [0; 4]), false),
            Key::Newline => self.insert("\n", false),
            Key::Left => self.cursor = previous,
            Key::Right => self.cursor = next,
            Key::Home => self.cursor = line.start,
            Key::End => self.cursor = line.end,
            Key::Alt('b') => self.cursor = word_start(),
            Key::Alt('f') => self.cursor = word_end(),
            Key::Up | Key::Down => return self.move_to_row(key == Key::Down, width),
            Key::Backspace => _ = self.remove(previous..self.cursor),
            Key::Delete | Key::Ctrl('d') => _ = self.remove(self.cursor..next),
            Key::Ctrl('w') => {
                self.kill(before.trim_end().trim_end_matches(|it: char| !it.is_whitespace()).len()..self.cursor)
            }
            Key::Alt('d') => self.kill(self.cursor..word_end()),
            Key::Ctrl('u') => self.kill(line.start.min(previous)..self.cursor),
            Key::Ctrl('k') => self.kill(self.cursor..line.end.max(next)),
            Key::Ctrl('y') => {
                self.buffer.insert_str(self.cursor, &self.killed);
                self.cursor += self.killed.len();
            }
            _ => return false,
        }
        true
    }

    /// At most `height` rows around the cursor, beside `marker`.
    pub fn view(&self, marker: Span, width: usize, height: usize) -> View {
        let (indent, rows) = (marker.width(), self.rows(width));
        let at = self.position(&rows);
        let first = (at.row + 1).saturating_sub(height.max(1));
        let line = |(index, row): (usize, &Range<usize>)| {
            let margin = if index == first { marker.clone() } else { " ".repeat(indent).into() };
            Line::from_iter([margin].into_iter().chain(self.spans(self.buffer[row.clone()].trim_end_matches(' '))))
        };
        let lines = rows.iter().enumerate().skip(first).take(height.max(1)).map(line).collect();
        View { lines, cursor: Some(Position { row: at.row - first, column: indent + at.column }) }
    }

    fn insert(&mut self, text: &str, is_long: bool) {
        let stand_in = char::from_u32(FIRST_FOLD + self.folds.len() as u32).map(String::from);
        let stand_in = stand_in.filter(|_| is_long || text.contains(|character| fold_index(character).is_some()));
        if stand_in.is_some() {
            let size = match text.lines().count() {
                1 => count(text.chars().count() as u64, "character"),
                lines => count(lines as u64, "line"),
            };
            self.folds.push((text.into(), format!("[Pasted {size}]")));
        }
        let inserted = stand_in.as_deref().unwrap_or(text);
        self.buffer.insert_str(self.cursor, inserted);
        self.cursor += inserted.len();
    }

    fn remove(&mut self, range: Range<usize>) -> String {
        self.cursor = range.start;
        self.buffer.drain(range).collect()
    }

    fn kill(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.killed = self.remove(range);
        }
    }

    fn fold(&self, character: char) -> Option<&(String, String)> {
        self.folds.get(fold_index(character)?)
    }

    fn spans(&self, text: &str) -> Vec<Span> {
        let piece = |piece: &str| match piece.chars().next_back().and_then(|last| Some((last, self.fold(last)?))) {
            Some((last, (_, label))) => vec![span(piece.trim_end_matches(last), PLAIN), span(label, ACCENT)],
            None => vec![span(piece, PLAIN)],
        };
        text.split_inclusive(|character| fold_index(character).is_some()).flat_map(piece).collect()
    }

    fn measure(&self, text: &str) -> usize {
        match text.chars().find_map(|character| self.fold(character)) {
            Some(_) => self.spans(text).iter().map(Span::width).sum(),
            None => clean(text).width(),
        }
    }

    /// Rows leave room for a marker of two columns, and for the cursor at their end.
    fn rows(&self, width: usize) -> Vec<Range<usize>> {
        let (mut rows, mut start) = (Vec::new(), 0);
        for line in self.buffer.split('\n') {
            let broken = break_rows(line, width.saturating_sub(3), |grapheme| self.measure(grapheme));
            rows.extend(broken.into_iter().map(|row| start + row.start..start + row.end));
            start += line.len() + 1;
        }
        rows
    }

    fn position(&self, rows: &[Range<usize>]) -> Position {
        let row = rows.partition_point(|row| row.start <= self.cursor) - 1;
        Position { row, column: self.measure(&self.buffer[rows[row].start..self.cursor]) }
    }

    fn move_to_row(&mut self, is_down: bool, width: usize) -> bool {
        let rows = self.rows(width);
        let at = self.position(&rows);
        let Some(row) = at.row.checked_add_signed(if is_down { 1 } else { -1 }).and_then(|row| rows.get(row)) else {
            return false;
        };
        // The end of a row that wraps is the start of the next.
        let end = (!self.buffer[row.end..].starts_with(|next| next != '\n')).then_some(row.end);
        let places = self.buffer[row.clone()].grapheme_indices(true).map(|(offset, _)| row.start + offset).chain(end);
        let fitting = places.take_while(|place| self.measure(&self.buffer[row.start..*place]) <= at.column);
        self.cursor = fitting.last().unwrap_or(row.start);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::shown;
    use proptest::prelude::*;

    fn after(text: &str, keys: &[Key]) -> String {
        let mut editor = Editor::default();
        editor.set(text);
        keys.iter().chain(&[Key::Char('|')]).for_each(|key| _ = editor.press(*key, 12));
        editor.text()
    }

    #[test]
    fn keys_edit_as_in_a_shell() {
        use Key::*;
        assert_eq!(after("e\u{301}👩‍🔬", &[Backspace, Left]), "|e\u{301}");
        assert_eq!(after("a src/b.rs ", &[Ctrl('w')]), "a |");
        assert_eq!(after("a src/b.rs", &[Alt('b'), Alt('b'), Alt('d')]), "a src/|.rs");
        assert_eq!(after("one\ntwo", &[Ctrl('u'), Up, Home, Ctrl('y')]), "two|one\n");
        assert_eq!(after("漢字漢\nabc", &[Up]), "漢|字漢\nabc");
        assert_eq!(after("one two three", &[Up]), "one t|wo three");
    }

    #[test]
    fn a_long_paste_is_one_piece_until_it_is_sent() {
        let (mut editor, pasted) = (Editor::default(), "line\n".repeat(200_000));
        editor.set("see ");
        editor.paste(&pasted);
        let view = editor.view("› ".into(), 40, 5);
        assert_eq!((&*shown(&view.lines), view.cursor.unwrap().column), ("› see [Pasted 200,000 lines]", 28));
        assert_eq!(editor.text(), format!("see {pasted}"));
        editor.press(Key::Backspace, 40);
        assert_eq!(editor.text(), "see ");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn the_cursor_stays_in_view(text in "(a| |\n|\t|漢|\u{301}|\x1b|\u{100000}){0,30}", keys in prop::collection::vec(0..10usize, 0..30)) {
            use Key::*;
            let mut editor = Editor::default();
            editor.paste(&text);
            prop_assert_eq!(editor.text(), text);
            for key in keys {
                editor.press([Up, Down, Left, Right, Home, Backspace, Alt('b'), Ctrl('k'), Ctrl('y'), Char('x')][key], 8);
                let view = editor.view("› ".into(), 8, 3);
                prop_assert!(view.cursor.unwrap().row < view.lines.len());
            }
        }
    }
}
