//! The state of one program's run. It is kept outside the engine, so that it survives if the engine dies.

use dsh_sdk::code::{Completion, Failure};
use dsh_sdk::task::Signal;
use dsh_sdk::{Callback, text};
use std::cell::{Cell, RefCell};

/// A line costs far more to pass on than its bytes, so a loop of short ones would take minutes to reach their limit.
const MAX_LINES: usize = 100_000;

#[derive(Default)]
pub struct Run {
    pub engine: Cell<Option<Callback>>,
    /// The line of the last loop that kept the program busy.
    pub loop_line: Cell<Option<u32>>,
    logs: RefCell<Vec<String>>,
    output_bytes: Cell<usize>,
    max_output_bytes: usize,
    overflow: Signal,
}

impl Run {
    pub fn new(max_output_bytes: usize) -> Self {
        Self { max_output_bytes, ..Self::default() }
    }

    /// Keeps as much of the line as fits.
    pub fn log(&self, line: String) {
        let room = self.max_output_bytes.saturating_sub(self.output_bytes.get());
        if !self.is_over_limit() {
            self.logs.borrow_mut().extend((room > 0).then(|| text::head(&line, room).into()));
        }
        if !self.count_output(line.len() + 1) {
            self.overflow.notify();
        }
    }

    /// Adds to the size of the output. Returns false once the output has passed its limit.
    pub fn count_output(&self, bytes: usize) -> bool {
        self.output_bytes.update(|spent| spent.saturating_add(bytes));
        !self.is_over_limit()
    }

    fn is_over_limit(&self) -> bool {
        self.output_bytes.get() > self.max_output_bytes || self.logs.borrow().len() > MAX_LINES
    }

    pub async fn overflowed(&self) -> Failure {
        self.overflow.until(|| self.is_over_limit()).await;
        self.too_much_output()
    }

    pub fn too_much_output(&self) -> Failure {
        let limit = format!("{} bytes or {MAX_LINES} lines", self.max_output_bytes);
        self.failure_in_loop("output-limit", format!("it logged and returned over {limit}; keep only what you need"))
    }

    pub fn failure_in_loop(&self, kind: &str, message: String) -> Failure {
        Failure { line: self.loop_line.get(), ..failure(kind, message) }
    }

    pub fn complete(&self, ended: Result<Option<String>, Failure>) -> Completion {
        let (value, failure) = match ended {
            // The program may end before the overflow is noticed.
            _ if self.is_over_limit() => (None, Some(self.too_much_output())),
            Ok(value) => (value, None),
            Err(failure) => (None, Some(failure)),
        };
        Completion { logs: self.logs.take(), value, failure, extra: None }
    }
}

pub fn failure(kind: &str, message: impl Into<String>) -> Failure {
    Failure { kind: kind.into(), message: message.into(), line: None, extra: None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logs_are_cut_at_the_limit_and_fail_the_run() {
        let run = Run::new(8);
        ["abc", "dé中", "later"].into_iter().for_each(|line| run.log(line.into()));
        let Completion { logs, value, failure, .. } = run.complete(Ok(Some("1".into())));
        assert_eq!((logs, value), (vec!["abc".into(), "dé".into()], None));
        assert_eq!(failure.unwrap().kind, "output-limit");
    }

    #[test]
    fn endless_short_lines_fail_the_run_too() {
        let run = Run::new(usize::MAX);
        (0..MAX_LINES).for_each(|_| run.log(String::new()));
        assert!(!run.is_over_limit());
        run.log(String::new());
        assert_eq!(run.complete(Ok(None)).failure.unwrap().kind, "output-limit");
    }
}
