//! The work that a server says it is doing, such as indexing.

use dsh_sdk::task::{self, Revision};
use serde_json::Value;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

/// A server announces its work a little after it gets a file, and pauses between the phases of that work.
const QUIET: Duration = Duration::from_millis(750);

#[derive(Default)]
pub struct Progress {
    /// The tokens of the work that has begun and not ended.
    open: RefCell<BTreeSet<String>>,
    changes: Revision,
}

impl Progress {
    /// Takes the parameters of `$/progress`.
    pub fn observe(&self, params: &Value) {
        let token = params["token"].to_string();
        match params["value"]["kind"].as_str() {
            Some("begin") => self.open.borrow_mut().insert(token),
            Some("end") => self.open.borrow_mut().remove(&token),
            _ => return,
        };
        self.changes.advance();
    }

    pub fn is_busy(&self) -> bool {
        !self.open.borrow().is_empty()
    }

    /// Returns once the server has had no work for a moment.
    pub async fn settled(&self) {
        loop {
            let seen = self.changes.current();
            if self.is_busy() {
                self.changes.changed_since(seen).await;
                continue;
            }
            task::race(self.changes.changed_since(seen), task::sleep(QUIET)).await;
            if self.changes.current() == seen {
                return;
            }
        }
    }
}
