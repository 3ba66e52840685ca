//! Styled text, and the ways in which a source becomes lines of it.

pub mod diff;
pub mod highlight;
pub mod markdown;
pub mod stream;
pub mod table;
mod wrap;

pub use ratatui_core::style::{Color, Modifier, Style, Stylize};
pub use wrap::{break_rows, clip, hang, plain, slice, wrap};

use dsh_sdk::text::escape_controls;

pub type Line = ratatui_core::text::Line<'static>;
pub type Span = ratatui_core::text::Span<'static>;

pub const TAB: &str = "    ";
pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dim();
pub const ACCENT: Style = Style::new().cyan();
pub const GOOD: Style = Style::new().green();
pub const BAD: Style = Style::new().red();
/// It is not yellow, which is hard to read on white.
pub const ATTENTION: Style = Style::new().magenta();

/// Spells out control codes, and replaces tabs. Newlines stay.
pub fn clean(text: &str) -> String {
    escape_controls(text).replace('\t', TAB)
}

/// One line of text from anywhere.
pub fn span(text: &str, style: Style) -> Span {
    Span::styled(clean(text).replace('\n', " "), style)
}

/// Each line of a text from anywhere, not wrapped.
pub fn lines(text: &str, style: Style) -> Vec<Line> {
    text.trim_end().lines().map(|line| span(line, style).into()).collect()
}

/// A text from anywhere, wrapped beside `marker`.
pub fn marked(marker: Span, text: &str, style: Style, width: usize) -> Vec<Line> {
    hang(marker, lines(text, style), width)
}

/// A text from anywhere, wrapped.
pub fn paragraph(text: &str, style: Style, width: usize) -> Vec<Line> {
    marked(Span::default(), text, style, width)
}

/// The last `count` of `lines`.
pub fn last(mut lines: Vec<Line>, count: usize) -> Vec<Line> {
    lines.split_off(lines.len().saturating_sub(count))
}
