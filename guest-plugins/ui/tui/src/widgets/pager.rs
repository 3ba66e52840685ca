//! The conversation with nothing folded, on the alternate screen.

use super::entry;
use crate::input::Key;
use crate::log::Entry;
use crate::screen::Size;
use crate::text::{DIM, Line, span, wrap};

/// It opens at the end, and lays out earlier entries only as they are scrolled to.
#[derive(Default)]
pub struct Pager {
    /// The last row comes first.
    rows: Vec<Line>,
    /// The entries before this one are not among the rows yet.
    first: usize,
    width: usize,
    /// How many rows lie beneath the screen.
    below: usize,
}

impl Pager {
    /// Returns false if the key closes the pager.
    pub fn press(&mut self, key: Key, size: Size) -> bool {
        let page = size.rows.saturating_sub(2).max(1);
        self.below = match key {
            Key::Escape | Key::Enter | Key::Char('q') | Key::Ctrl('o' | 'c') => return false,
            Key::Up | Key::Char('k') => self.below.saturating_add(1),
            Key::Down | Key::Char('j') => self.below.saturating_sub(1),
            Key::PageUp | Key::Left | Key::Char('b') => self.below.saturating_add(page),
            Key::PageDown | Key::Right | Key::Char(' ') => self.below.saturating_sub(page),
            Key::Home | Key::Char('g') => usize::MAX,
            Key::End | Key::Char('G') => 0,
            _ => self.below,
        };
        true
    }

    pub fn view(&mut self, entries: &[Entry], Size { columns, rows }: Size) -> Vec<Line> {
        let height = rows.saturating_sub(1);
        if self.width != columns {
            *self = Self { rows: Vec::new(), first: entries.len(), width: columns, below: self.below };
        }
        while self.first > 0 && self.rows.len() < self.below.saturating_add(height) {
            self.first -= 1;
            let lines = entry::render(&entries[self.first], columns, false);
            self.rows.push(Line::default());
            self.rows.extend(lines.iter().flat_map(|line| wrap(line, columns)).rev());
        }
        self.below = self.below.min(self.rows.len().saturating_sub(height));
        let mut lines = Vec::from_iter(self.rows.iter().skip(self.below).take(height).rev().cloned());
        lines.resize(height, Line::default());
        lines.push(span(" q closes · ↑ ↓ PgUp PgDn Home End scroll ", DIM.reversed()).into());
        lines
    }
}
