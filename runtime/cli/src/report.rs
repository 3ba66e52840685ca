//! The JSON object that ends stdout for an app that reports. The launcher prints it, since a run can fail before its
//! app has started, or after the app has died.

use serde_json::{Map, Value, json};
use std::io::Write;

#[derive(Default)]
pub struct Report {
    /// What the app has reported.
    pub fields: Map<String, Value>,
    /// Why the launcher itself ended the run.
    cause: Map<String, Value>,
}

impl Report {
    pub fn set_cause(&mut self, reason: &str, code: &str, message: &str) {
        self.cause.insert("reason".into(), reason.into());
        self.cause.insert("error".into(), json!({"code": code, "message": message}));
    }

    /// `blank` is called only if the run failed and its app reported nothing.
    pub fn print(self, exit_code: u8, blank: impl FnOnce() -> Option<Map<String, Value>>) {
        let fields = if self.fields.is_empty() { (exit_code != 0).then(blank).flatten() } else { Some(self.fields) };
        let Some(mut line) = fields else { return };
        line.extend(self.cause);
        line.insert("exitCode".into(), exit_code.into());
        // If stdout is closed, there is nowhere to report that.
        _ = writeln!(std::io::stdout(), "{}", Value::Object(line));
    }
}
