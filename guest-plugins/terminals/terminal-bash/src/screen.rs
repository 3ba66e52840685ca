//! A terminal's output as lines of plain text. It handles the control codes that line-oriented programs send. The
//! output of full-screen programs comes out jumbled.

use dsh_sdk::text;
use std::collections::VecDeque;
use vte::{Params, Parser, Perform};

const MAX_LINES: usize = 10_000;
const MAX_BYTES: usize = 4 << 20;
const MAX_LINE_CHARS: usize = 16 << 10;
const MAX_RESULT_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Screen {
    parser: Parser,
    pub lines: Lines,
}

#[derive(Default)]
pub struct Lines {
    ended: VecDeque<String>,
    bytes: usize,
    current: Vec<char>,
    column: usize,
    /// How many lines have ended since the last viewport.
    unseen: usize,
    /// The shell's process id, which the launcher script sends in `OSC 133;P`.
    pub pid: Option<u32>,
    /// How many prompts have been shown. `OSC 133;B` marks the end of each.
    pub prompts: u64,
}

impl Screen {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.parser.advance(&mut self.lines, bytes);
    }
}

impl Lines {
    /// Returns the number of lines, including the unfinished one.
    pub fn count(&self) -> usize {
        self.ended.len() + 1
    }

    /// Returns `count` lines that end `offset` lines before the newest, and whether their start was cut to fit the size
    /// limit.
    pub fn read_back(&self, offset: usize, count: usize) -> (String, bool) {
        let current = String::from_iter(&self.current);
        let mut lines: Vec<_> =
            self.ended.iter().chain([&current]).rev().skip(offset).take(count).map(String::as_str).collect();
        lines.reverse();
        let whole = lines.join("\n");
        (text::tail(&whole, MAX_RESULT_BYTES).into(), whole.len() > MAX_RESULT_BYTES)
    }

    pub fn take_unseen(&mut self) -> (String, bool) {
        let unseen = std::mem::take(&mut self.unseen);
        let (text, is_cut) = self.read_back(0, unseen + 1);
        (text, is_cut || unseen > self.ended.len())
    }

    fn end_line(&mut self) {
        let line: String = self.current.drain(..).collect();
        (self.column, self.unseen, self.bytes) = (0, self.unseen + 1, self.bytes + line.len());
        self.ended.push_back(line);
        while self.ended.len() > MAX_LINES || self.bytes > MAX_BYTES {
            self.bytes -= self.ended.pop_front().map_or(0, |line| line.len());
        }
    }
}

impl Perform for Lines {
    fn print(&mut self, c: char) {
        if self.column == MAX_LINE_CHARS {
            self.end_line();
        }
        self.current.resize(self.current.len().max(self.column + 1), ' ');
        self.current[self.column] = c;
        self.column += 1;
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' => self.end_line(),
            b'\r' => self.column = 0,
            b'\t' => self.print('\t'),
            b'\x08' => self.column = self.column.saturating_sub(1),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: char) {
        match (action, params.iter().next().map_or(0, |first| usize::from(first[0]))) {
            ('K', 0) => self.current.truncate(self.column),
            ('K', 2) => self.current.clear(),
            ('D', steps) => self.column = self.column.saturating_sub(steps.max(1)),
            ('G', column) => self.column = column.saturating_sub(1).min(MAX_LINE_CHARS),
            _ => {}
        }
    }

    fn osc_dispatch(&mut self, params: &[&[u8]], _: bool) {
        match params {
            [b"133", b"B"] => self.prompts += 1,
            [b"133", b"P", pid] if self.pid.is_none() => self.pid = String::from_utf8_lossy(pid).parse().ok(),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_codes_are_obeyed_or_dropped_however_they_are_split() {
        let mut screen = Screen::default();
        let shown = "\x1b]133;P;7\x07\x1b[31mré\x08ed\x1b[0m\r\n10%\r100%\r\nlong\rx\x1b[K\n$ \x1b]133;B\x07";
        shown.as_bytes().chunks(1).for_each(|byte| screen.feed(byte));
        assert_eq!(screen.lines.take_unseen(), ("red\n100%\nx\n$ ".into(), false));
        assert_eq!(
            (screen.lines.pid, screen.lines.prompts, screen.lines.read_back(1, 2).0.as_str()),
            (Some(7), 1, "100%\nx")
        );
        assert_eq!(screen.lines.take_unseen().0, "$ ");
    }

    #[test]
    fn only_the_newest_lines_are_kept() {
        let mut screen = Screen::default();
        screen.feed("a\n".repeat(2 * MAX_LINES).as_bytes());
        assert_eq!((screen.lines.count(), screen.lines.take_unseen().1), (MAX_LINES + 1, true));
    }
}
