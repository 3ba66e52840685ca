//! Shows a progress bar on a terminal, and always prints a summary line at the end.

use dsh_sdk::host::console::{self, Channel};
use std::cell::Cell;

const CELLS: usize = 30;
const CLEAR: &str = "\r\x1b[K";

pub struct Progress {
    total: usize,
    completed: Cell<usize>,
    failed: Cell<usize>,
    is_shown: bool,
}

impl Progress {
    /// `earlier` says of each task that has a result whether it completed.
    pub fn new(total: usize, earlier: impl Iterator<Item = bool>) -> Self {
        let (completed, failed) = Default::default();
        let this = Self { total, completed, failed, is_shown: console::is_terminal(Channel::Stderr) };
        earlier.for_each(|is_completed| this.count(is_completed));
        this.show();
        this
    }

    fn count(&self, is_completed: bool) {
        if is_completed { &self.completed } else { &self.failed }.update(|count| count + 1);
    }

    pub fn add(&self, is_completed: bool) {
        self.count(is_completed);
        self.show();
    }

    fn show(&self) {
        if self.is_shown {
            let (total, failed, done) = (self.total, self.failed.get(), self.completed.get() + self.failed.get());
            let bar = "█".repeat(CELLS * done / total.max(1));
            console::print_error(&format!("{CLEAR}{bar:░<CELLS$} {done}/{total}, {failed} not completed"));
        }
    }

    /// Prints the summary, and returns whether all tasks completed.
    pub fn finish(&self, results: &str) -> bool {
        let (total, completed) = (self.total, self.completed.get());
        let left = Some(total - completed - self.failed.get()).filter(|left| *left > 0);
        let left = left.map(|left| format!(", and {left} have yet to run")).unwrap_or_default();
        let (clear, results) = (if self.is_shown { CLEAR } else { "" }, dsh_sdk::text::escape_controls(results));
        console::print_error(&format!("{clear}dsh: {completed} of {total} tasks completed{left}; see {results}\n"));
        completed == total
    }
}
