//! Lays out a table.

use super::{BOLD, DIM, Line, Span, hang, wrap};
use pulldown_cmark::Alignment;

const SEPARATOR: &str = " │ ";
const SEPARATOR_WIDTH: usize = 3;
/// A table whose columns would have to be narrower than this is shown as a list of its rows.
const MIN_COLUMN_WIDTH: usize = 9;

/// The first of `rows` has the headings.
pub fn layout(mut rows: Vec<Vec<Line>>, alignments: &[Alignment], width: usize) -> Vec<Line> {
    let count = rows.iter().map(Vec::len).max().unwrap_or(0);
    if count == 0 {
        return Vec::new();
    }
    rows.iter_mut().for_each(|row| row.resize(count, Line::default()));
    rows[0].iter_mut().flat_map(|cell| &mut cell.spans).for_each(|span| span.style = span.style.patch(BOLD));
    let natural = Vec::from_iter((0..count).map(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0)));
    let room = width.saturating_sub(SEPARATOR_WIDTH * (count - 1));
    let fits = |limit: &usize| natural.iter().map(|width| width.min(limit)).sum::<usize>() <= room;
    let Some(limit) = (MIN_COLUMN_WIDTH..=room.max(MIN_COLUMN_WIDTH)).rev().find(fits) else {
        return as_list(&rows, width);
    };
    let widths = Vec::from_iter(natural.into_iter().map(|width| width.min(limit)));
    let rule = Vec::from_iter(widths.iter().map(|width| "─".repeat(*width))).join("─┼─");
    let rows = Vec::from_iter(rows.iter().map(|row| layout_row(row, &widths, alignments)));
    // Rows of several lines are hard to tell apart without rules.
    let is_tall = rows.iter().any(|row| row.len() > 1);
    let ruled = |(index, row): (usize, Vec<Line>)| {
        (index == 1 || index > 1 && is_tall).then(|| Span::styled(rule.clone(), DIM).into()).into_iter().chain(row)
    };
    rows.into_iter().enumerate().flat_map(ruled).collect()
}

fn layout_row(cells: &[Line], widths: &[usize], alignments: &[Alignment]) -> Vec<Line> {
    let cells = Vec::from_iter(cells.iter().zip(widths).map(|(cell, width)| wrap(cell, *width)));
    let line = |index: usize| {
        let mut spans = Vec::new();
        for (column, cell) in cells.iter().enumerate() {
            let text = cell.get(index).cloned().unwrap_or_default();
            let spare = widths[column].saturating_sub(text.width());
            let before = match alignments.get(column) {
                Some(Alignment::Right) => spare,
                Some(Alignment::Center) => spare / 2,
                _ => 0,
            };
            spans.push(" ".repeat(before).into());
            spans.extend(text.spans);
            if column + 1 < cells.len() {
                spans.extend([" ".repeat(spare - before).into(), Span::styled(SEPARATOR, DIM)]);
            }
        }
        Line::from(spans)
    };
    (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(line).collect()
}

fn as_list(rows: &[Vec<Line>], width: usize) -> Vec<Line> {
    let [headings, rows @ ..] = rows else { return Vec::new() };
    if rows.is_empty() {
        return hang("• ".into(), headings.clone(), width);
    }
    let field =
        |(heading, cell): (&Line, &Line)| Line::from([&heading.spans[..], &[": ".into()], &cell.spans].concat());
    rows.iter().flat_map(|row| hang("• ".into(), headings.iter().zip(row).map(field), width)).collect()
}
