//! The JSON line that ends stdout for an app that reports. The launcher prints it, since a run can fail before its
//! app has started, or after it has died.

use crate::bundled;
use serde_json::{Map, Value, json};
use std::ffi::OsString;
use std::io::Write;

#[derive(Default)]
pub struct LastLine {
    /// Stands in for the report of an app that the command line asks for one.
    blank: Option<&'static str>,
    pub report: Map<String, Value>,
    /// Why the launcher itself ended the run.
    cause: Map<String, Value>,
}

impl LastLine {
    pub fn new(words: &[OsString]) -> Self {
        let flags = words.split(|word| word == "--").next().unwrap_or_default();
        let has = |flag: &str| flags.iter().any(|word| word == flag);
        let (profile, flag, blank) = bundled::BLANK_REPORT;
        let is_profile =
            has(&format!("--profile={profile}")) || flags.windows(2).any(|pair| pair == ["--profile", profile]);
        let is_run = flags.first().is_some_and(|first| first == "run" || first.to_string_lossy().starts_with('-'));
        Self { blank: (is_run && is_profile && has(flag)).then_some(blank), ..Self::default() }
    }

    pub fn blame(&mut self, reason: &str, code: &str, message: &str) {
        self.cause.insert("reason".into(), reason.into());
        self.cause.insert("error".into(), json!({"code": code, "message": message}));
    }

    pub fn print(self, exit_code: u8) {
        let mut line = match self.blank {
            _ if !self.report.is_empty() => self.report,
            Some(blank) if exit_code != 0 => serde_json::from_str(blank).expect("it is an object"),
            _ => return,
        };
        line.extend(self.cause);
        line.insert("exitCode".into(), exit_code.into());
        // With stdout gone there is nobody left to tell.
        _ = writeln!(std::io::stdout(), "{}", Value::Object(line));
    }
}
