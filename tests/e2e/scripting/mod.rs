//! Headless mode as a script uses it.

mod inputs;
mod json_lines;
mod limits;
mod resuming;
mod schemas;

use crate::support::*;

/// The events and the result of a run with `--json`.
#[track_caller]
fn events_and_result(run: &Run) -> (Vec<Value>, Value) {
    let mut lines: Vec<Value> = run.out.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    let result = lines.pop().expect("there is a last line");
    assert!(result["type"] == "result" && lines.iter().all(|line| line["type"] != "result"), "{}", run.out);
    assert_eq!(result["exitCode"], json!(run.code));
    (lines, result)
}

#[track_caller]
fn result(run: &Run) -> Value {
    events_and_result(run).1
}

#[track_caller]
fn session_id(run: &Run) -> String {
    result(run)["sessionId"].as_str().unwrap().into()
}

fn headless(user: &User, arguments: &[&str], script: impl IntoIterator<Item = Reply>) -> Run {
    user.dsh(&[&HEADLESS, arguments].concat(), script)
}

fn stalled_reply() -> Reply {
    Reply::raw(delta(json!({"content": "half"}))).then(Then::Stall)
}
