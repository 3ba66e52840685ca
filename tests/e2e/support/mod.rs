#![allow(dead_code, unused_macros, reason = "a filtered build of the tests uses only part of this")]

mod daemon;
mod emulator;
mod guests;
pub mod lab;
pub mod logs;
mod model;
pub mod ssh;
mod terminal;
mod user;
pub mod workload;

pub use daemon::*;
pub use emulator::Emulator;
pub use guests::*;
pub use model::*;
pub use serde_json::{Value, json};
pub use ssh::OVER_SSH;
pub(crate) use ssh::here_and_over_ssh;
pub use terminal::Terminal;
pub use user::*;

use std::time::{Duration, Instant};

/// This timeout only makes a hung test fail. No test measures time.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(600);

pub fn wait_for(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < WAIT_TIMEOUT, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}

/// Checks a file that the test `filter` generates. With `UPDATE_DOCS` set, it writes the file first.
#[track_caller]
pub fn assert_generated(path: &str, content: &str, filter: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, content).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == content, "run UPDATE_DOCS=1 ./x e2e {filter}");
}

/// The events in the file of `--trace`, whose list is left open.
pub fn read_trace(path: &std::path::Path) -> Vec<Value> {
    let text = std::fs::read_to_string(path).unwrap();
    serde_json::from_str(&format!("{}]", text.trim_end_matches(",\n"))).unwrap()
}
