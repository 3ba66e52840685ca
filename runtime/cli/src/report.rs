//! The JSON object that ends stdout for an app that reports. The launcher prints it, since a run can fail before its
//! app has started, or after the app has died.

use crate::{launch, log};
use serde_json::{Map, Value, json};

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

    /// Returns the exit code, which is a failure if the line can't be written. `blank` is called only if the run failed
    /// and its app reported nothing.
    pub fn print(self, exit_code: u8, blank: impl FnOnce() -> Option<Map<String, Value>>) -> u8 {
        let fields = if self.fields.is_empty() { (exit_code != 0).then(blank).flatten() } else { Some(self.fields) };
        let Some(mut line) = fields else { return exit_code };
        line.extend(self.cause);
        line.insert("exitCode".into(), exit_code.into());
        match launch::print(&format!("{}\n", Value::Object(line))) {
            Err(error) if exit_code == 0 => {
                log::show(&format!("{error:#}"));
                launch::FAILED
            }
            _ => exit_code,
        }
    }
}
