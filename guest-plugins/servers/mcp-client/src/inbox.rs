//! What a server has sent over HTTP, as the output of a program. Losing the connection counts as its exit.

use dsh_jsonrpc::framing::Framing;
use dsh_sdk::Blob;
use dsh_sdk::prelude::*;
use dsh_sdk::subprocess::Output;
use dsh_sdk::task::Signal;
use serde_json::Value;
use std::cell::{OnceCell, RefCell};

#[derive(Default)]
pub struct Inbox {
    lines: RefCell<String>,
    lost: OnceCell<Error>,
    pub changed: Signal,
}

impl Inbox {
    pub fn deliver(&self, message: &Value) {
        *self.lines.borrow_mut() += &Framing::Lines.wrap(message);
        self.changed.notify();
    }

    pub fn mark_lost(&self, error: &Error) {
        self.lost.get_or_init(|| error.clone());
        self.changed.notify();
    }

    pub fn is_lost(&self) -> bool {
        self.lost.get().is_some()
    }

    pub async fn next(&self) -> Result<Vec<Output>> {
        self.changed.until(|| !self.lines.borrow().is_empty() || self.is_lost()).await;
        match (self.lines.take(), self.lost.get()) {
            (lines, Some(error)) if lines.is_empty() => Err(error.clone()),
            (lines, _) => Ok(vec![Output::Stdout(Blob::new(lines.as_bytes()))]),
        }
    }
}
