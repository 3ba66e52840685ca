//! Matches up the lines of two versions of a file, in a time that is bounded however large they are.

use similar::{Algorithm, DiffOp, capture_diff_slices, group_diff_ops};

/// The limit is needed because aligning lines takes quadratic time in the worst case.
pub const MAX_LINES_TO_ALIGN: usize = 2000;

pub struct Alignment<T> {
    /// How many equal lines come before `old` and `new`.
    pub skipped: usize,
    pub old: Vec<T>,
    pub new: Vec<T>,
    /// Each change with its context, as ranges of `old` and `new`.
    pub hunks: Vec<Vec<DiffOp>>,
    /// There are more changes than `hunks` has.
    pub is_cut: bool,
}

impl<T: Copy + Ord + std::hash::Hash> Alignment<T> {
    pub fn of<Lines: Iterator<Item = T> + Clone>(before: Lines, after: Lines, context_lines: usize) -> Self {
        let same = before.clone().zip(after.clone()).take_while(|(old, new)| old == new).count();
        let skipped = same.saturating_sub(context_lines);
        let (before, after) = (before.skip(skipped), after.skip(skipped));
        let [old, new] = [&before, &after].map(|lines| Vec::from_iter(lines.clone().take(MAX_LINES_TO_ALIGN)));
        let mut operations = capture_diff_slices(Algorithm::Myers, &old, &new);
        let mut is_cut = false;
        if old.len().max(new.len()) == MAX_LINES_TO_ALIGN {
            // Changes after the last common run are dropped, because they may only come from cutting both sides at the
            // limit.
            let in_common = |operation: &DiffOp| matches!(operation, DiffOp::Equal { .. });
            let end = operations.iter().rposition(in_common).filter(|last| *last > 0);
            operations.truncate(end.map_or(operations.len(), |last| last + 1));
            let (old_end, new_end) = extent(&operations);
            is_cut = !before.skip(old_end).eq(after.skip(new_end));
        }
        Self { skipped, old, new, hunks: group_diff_ops(operations, context_lines), is_cut }
    }
}

/// Returns how many old and new lines the operations cover.
fn extent(operations: &[DiffOp]) -> (usize, usize) {
    operations.iter().fold((0, 0), |(old, new), next| (old + next.old_range().len(), new + next.new_range().len()))
}
