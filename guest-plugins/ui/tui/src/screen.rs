//! Turns frames into what is written to the terminal.
//!
//! Finished lines are printed once, as any program would, so the terminal keeps them in its scrollback. Only the few
//! live rows beneath them are redrawn. All movement is relative, and there are no scroll regions, since several
//! terminals drop the lines that leave one.

use crate::text::{Color, Line, Modifier, Style, clip};
use std::fmt::Write;

/// Marked pastes, reports of focus, and keys that tell Shift-Enter from Enter.
const MODES_ON: &str = "\x1b[?2004h\x1b[?1004h\x1b[>1u";
const MODES_OFF: &str = "\x1b[<u\x1b[?1004l\x1b[?2004l";
/// A synchronized update, without the cursor.
const BEGIN: &str = "\x1b[?2026h\x1b[?25l";
const END: &str = "\x1b[?2026l";
const SHOW_CURSOR: &str = "\x1b[?25h";
/// Live rows must not wrap, even where the terminal finds a character wider than we do.
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";
const ERASE_ROW: &str = "\r\x1b[2K";
/// It starts in the second column, since tmux copies a screen that is erased from its corner into the scrollback.
const ERASE_DOWN: &str = "\r\x1b[2K\x1b[C\x1b[J\r";
const ENTER_ALTERNATE: &str = "\x1b[?1049h";
const LEAVE_ALTERNATE: &str = "\x1b[?1049l";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Position {
    pub row: usize,
    pub column: usize,
}

#[derive(Default)]
pub struct Frame {
    /// The terminal wraps those that are too long, so that they can be copied whole.
    pub finished: Vec<Line>,
    pub live: Vec<Line>,
    /// In `live`. Without it the cursor is hidden.
    pub cursor: Option<Position>,
    /// Shows `live` on the alternate screen.
    pub is_full_screen: bool,
}

#[derive(PartialEq)]
struct Row {
    encoded: String,
    width: usize,
}

/// What the terminal shows.
#[derive(Default)]
pub struct Screen {
    has_colour: bool,
    has_modes: bool,
    is_full_screen: bool,
    size: Size,
    rows: Vec<Row>,
    cursor: Position,
    shows_cursor: bool,
}

impl Screen {
    pub fn new(has_colour: bool) -> Self {
        Self { has_colour, ..Self::default() }
    }

    /// Call this once the text of [`Screen::restore`] has been written.
    pub fn reset(&mut self) {
        *self = Self::new(self.has_colour);
    }

    /// Has the next frame drawn whole, and the modes set again.
    pub fn invalidate(&mut self) {
        self.size = Size::default();
    }

    /// The text that removes the live rows, and undoes every mode.
    pub fn restore(&self) -> String {
        let leave = if self.is_full_screen { LEAVE_ALTERNATE.into() } else { self.erase_live(self.size.columns) };
        format!("{leave}{MODES_OFF}\x1b[m{WRAP_ON}{SHOW_CURSOR}{END}")
    }

    /// Gives an empty text if nothing has changed.
    pub fn paint(&mut self, mut frame: Frame, size: Size) -> String {
        let hidden = frame.live.len().saturating_sub(size.rows).min(frame.cursor.map_or(usize::MAX, |at| at.row));
        let visible = frame.live.drain(hidden..).take(size.rows).map(|line| clip(line, size.columns));
        let rows = Vec::from_iter(visible.map(|line| Row { width: line.width(), encoded: self.encode(&line) }));
        let cursor = frame.cursor.map(|at| Position { row: at.row - hidden, column: at.column.min(size.columns - 1) });
        let is_same_screen = size == self.size && frame.is_full_screen == self.is_full_screen;
        let is_same_cursor = cursor == self.shows_cursor.then_some(self.cursor);
        if is_same_screen && is_same_cursor && frame.finished.is_empty() && rows == self.rows {
            return String::new();
        }

        let mut out = String::from(BEGIN);
        if self.size == Size::default() {
            out += if std::mem::replace(&mut self.has_modes, true) { MODES_OFF } else { "" };
            out += MODES_ON;
        }
        if !is_same_screen || !frame.finished.is_empty() {
            out += &self.start_again(frame.is_full_screen, size.columns);
        }
        frame.finished.iter().for_each(|line| _ = write!(out, "{}\r\n", self.encode(line)));
        self.paint_live(&mut out, rows);
        self.move_to(&mut out, cursor.unwrap_or_default());
        (self.size, self.shows_cursor) = (size, cursor.is_some());
        out + if self.shows_cursor { SHOW_CURSOR } else { "" } + END
    }

    fn start_again(&mut self, is_full_screen: bool, columns: usize) -> String {
        let text = match (self.is_full_screen, is_full_screen) {
            (false, false) => self.erase_live(columns),
            (false, true) => format!("{}{ENTER_ALTERNATE}\x1b[H{ERASE_DOWN}", self.erase_live(columns)),
            (true, true) => format!("\x1b[H{ERASE_DOWN}"),
            (true, false) => format!("{LEAVE_ALTERNATE}{ERASE_DOWN}"),
        };
        (self.is_full_screen, self.rows, self.cursor) = (is_full_screen, Vec::new(), Position::default());
        text
    }

    /// A terminal that has become narrower has wrapped the live rows again, which moves their start up.
    fn erase_live(&self, columns: usize) -> String {
        let columns = columns.max(1);
        let above = self.rows.iter().take(self.cursor.row).map(|row| row.width.div_ceil(columns).max(1));
        let own_width = self.rows.get(self.cursor.row).map_or(0, |row| row.width);
        let within = self.cursor.column.min(own_width.saturating_sub(1)) / columns;
        up(above.sum::<usize>() + within) + ERASE_DOWN
    }

    fn paint_live(&mut self, out: &mut String, rows: Vec<Row>) {
        let before = std::mem::take(&mut self.rows);
        out.push_str(WRAP_OFF);
        for (index, row) in rows.iter().enumerate().filter(|(index, row)| before.get(*index) != Some(row)) {
            self.move_to(out, Position { row: index, column: 0 });
            out.extend([ERASE_ROW, &row.encoded]);
        }
        if rows.len() < before.len() {
            self.move_to(out, Position { row: rows.len(), column: 0 });
            out.push_str(ERASE_DOWN);
        }
        out.push_str(WRAP_ON);
        self.rows = rows;
    }

    /// Line feeds move down, since only they scroll at the bottom of the screen.
    fn move_to(&mut self, out: &mut String, to: Position) {
        out.extend([&up(self.cursor.row.saturating_sub(to.row)), "\r"]);
        out.push_str(&"\n".repeat(to.row.saturating_sub(self.cursor.row)));
        if to.column > 0 {
            _ = write!(out, "\x1b[{}C", to.column);
        }
        self.cursor = to;
    }

    /// Widgets have spelled out control codes already. Here is the one place that makes sure of it.
    fn encode(&self, line: &Line) -> String {
        let mut out = String::new();
        for span in line.spans.iter().filter(|span| !span.content.is_empty()) {
            let text = span.content.replace(char::is_control, "\u{fffd}");
            match self.codes(line.style.patch(span.style)) {
                codes if codes.is_empty() => out += &text,
                codes => _ = write!(out, "\x1b[{codes}m{text}\x1b[m"),
            }
        }
        out
    }

    /// There are only the terminal's own colours, and no backgrounds, so that any theme suits.
    fn codes(&self, style: Style) -> String {
        let modifiers = [
            (Modifier::BOLD, "1"),
            (Modifier::DIM, "2"),
            (Modifier::ITALIC, "3"),
            (Modifier::UNDERLINED, "4"),
            (Modifier::REVERSED, "7"),
            (Modifier::CROSSED_OUT, "9"),
        ];
        let colours = [
            (Color::Red, "31"),
            (Color::Green, "32"),
            (Color::Yellow, "33"),
            (Color::Blue, "34"),
            (Color::Magenta, "35"),
            (Color::Cyan, "36"),
        ];
        let modifiers = modifiers.iter().filter(|(modifier, _)| style.add_modifier.contains(*modifier)).map(|it| it.1);
        let colour = colours.iter().filter(|(colour, _)| self.has_colour && style.fg == Some(*colour)).map(|it| it.1);
        Vec::from_iter(modifiers.chain(colour)).join(";")
    }
}

fn up(rows: usize) -> String {
    if rows == 0 { String::new() } else { format!("\x1b[{rows}A") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::Stylize;

    const SIZE: Size = Size { columns: 20, rows: 5 };

    fn frame(live: &[&'static str]) -> Frame {
        let cursor = Some(Position { row: live.len() - 1, column: 0 });
        Frame { live: live.iter().copied().map(Line::from).collect(), cursor, ..Frame::default() }
    }

    #[test]
    fn only_rows_that_changed_are_written() {
        let mut screen = Screen::new(true);
        screen.paint(frame(&["same", "old"]), SIZE);
        let written = screen.paint(frame(&["same", "new"]), SIZE);
        assert!(written.contains("new") && !written.contains("same"), "{written:?}");
        assert_eq!(screen.paint(frame(&["same", "new"]), SIZE), "");
    }

    #[test]
    fn a_narrower_terminal_has_more_rows_to_erase() {
        let mut screen = Screen::new(true);
        screen.paint(frame(&["eighteen columns..", "", "cursor"]), SIZE);
        assert!(screen.restore().starts_with("\x1b[2A"));
        assert!(screen.paint(frame(&["cursor"]), Size { columns: 8, ..SIZE }).contains("\x1b[4A"));
    }

    #[test]
    fn text_is_never_a_control_code_and_colour_is_optional() {
        let line = Line::from("a\x1b[2J\u{9b}".red().bold());
        assert_eq!(Screen::new(true).encode(&line), "\x1b[1;31ma\u{fffd}[2J\u{fffd}\x1b[m");
        assert_eq!(Screen::new(false).encode(&line), "\x1b[1ma\u{fffd}[2J\u{fffd}\x1b[m");
    }
}
