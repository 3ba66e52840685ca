//! Logs that something else wrote or saved.

use super::*;
use crate::support::logs::{self, Log};
use std::fs;

/// In the reference's shapes: the first turn in those that it has retired, and the second in its current ones.
const REFERENCE: &str = include_str!("reference.jsonl");

#[test]
fn a_log_of_the_reference_resumes_however_it_was_saved_and_its_bytes_are_kept() {
    let user = User::new();
    let mut log = Log::new(&user, "s");
    log.batches = vec![REFERENCE.into()];
    let plain = String::from_utf8(log.parts(false).concat()).unwrap();
    for (is_compressed, bytes) in [
        (true, log.parts(true).concat()),
        (true, logs::frame(&plain)),
        (false, format!("\u{feff}{}", plain.replace('\n', "\r\n").trim_end()).into()),
    ] {
        let path = log.store_bytes(&user, is_compressed, &bytes);
        let script =
            json!([{"inspect": "s"}, {"resume": "s"}, {"say": ["s", "go on"]}, {"close": "s"}, {"resume": "s"}]);
        let (answers, run) = run_script_with(&user, stub_model(), script);
        assert_summaries(&answers, "INTERRUPTED_TURN INTERRUPTED_TURN ok ok ok");
        assert_has(answers[0]["lines"].as_str().unwrap(), &["legacy-message:s:6", r#"{"kind":"legacy"}"#]);
        assert_eq!(run.last_request().texts("user")[..3], ["an old question", "an old nudge", "a newer question"]);
        assert_eq!(run.results(), ["an old result", "half a pair: \u{fffd}"]);
        assert!(fs::read(&path).unwrap().starts_with(&bytes) && user.session_logs() == [path.clone()]);
        fs::remove_file(path).unwrap();
    }
}
