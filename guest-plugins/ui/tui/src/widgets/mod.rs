//! The parts of the screen. Each takes keys and gives lines, and does nothing else.

pub mod activity;
pub mod approval;
pub mod card;
pub mod completion;
pub mod composer;
pub mod dialog;
pub mod editor;
pub mod entry;
pub mod form;
pub mod guard;
pub mod help;
pub mod menu;
pub mod pager;
pub mod status;

use crate::screen::Position;
use crate::text::Line;

/// Rows, and the cursor's place among them.
#[derive(Default)]
pub struct View {
    pub lines: Vec<Line>,
    pub cursor: Option<Position>,
}

impl View {
    /// Adds rows beneath. The first view that has a cursor keeps it.
    pub fn add(&mut self, other: impl Into<Self>) {
        let Self { lines, cursor } = other.into();
        self.cursor = self.cursor.or(cursor.map(|at| Position { row: at.row + self.lines.len(), ..at }));
        self.lines.extend(lines);
    }
}

impl From<Vec<Line>> for View {
    fn from(lines: Vec<Line>) -> Self {
        Self { lines, cursor: None }
    }
}

impl From<Line> for View {
    fn from(line: Line) -> Self {
        vec![line].into()
    }
}
