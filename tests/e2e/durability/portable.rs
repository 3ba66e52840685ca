//! Our logs as deepseek-harness reads them. It refuses any event or field that it does not know.

use super::*;
use crate::support::logs;
use std::fs;

#[test]
fn our_own_events_and_fields_are_hidden_from_it_and_kept_for_us() {
    let user = User::new();
    user.file("a.txt", "old\n");
    let first = user.task(&["--json"], [call("read", json!({"file_path": "a.txt"})), say("I have read it.")]).ok();
    let result: Value = serde_json::from_str(first.out.lines().last().unwrap()).unwrap();
    let id = result["sessionId"].as_str().unwrap();

    let (whole, reduced) = (logs::read(&log_of(&user, id)), logs::read_reduced(&log_of(&user, id)));
    let seqs = |lines: &[Value]| Vec::from_iter(lines.iter().map(|line| line["seq"].clone()));
    assert_eq!(seqs(&whole), seqs(&reduced));
    assert_eq!(data_of(&whole, "fs/observed").count(), 1);
    assert!(data_of(&whole, "assistant/message").all(|reply| reply["usage"]["costUsd"].is_f64()));
    assert!(reduced.iter().all(|line| line["type"] != "fs/observed" && line.get("ignorable").is_none()));
    assert_lacks(&json!(reduced).to_string(), "costUsd");
    assert_has(&json!(reduced).to_string(), &["I have read it."]);

    let exported = user.dsh(&["sessions", "export", id, "--format", "jsonl"], []).ok().out;
    assert!(exported.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).eq(whole));
    // The edit is allowed only if the record of the read has come back.
    let edit = call("edit", json!({"file_path": "a.txt", "old_string": "old", "new_string": "new"}));
    user.task(&["--resume", id], [edit, say("done")]).ok();
    assert_eq!(fs::read_to_string(user.ws.join("a.txt")).unwrap(), "new\n");
}

#[test]
fn an_earlier_log_with_such_events_and_fields_in_plain_lines_still_opens_whole() {
    let user = User::new();
    let mut log = logs::Log::of_turns(&user, "s", 1);
    log.push(json!({"type": "job/ended", "data": {"id": "bash-1"}, "ignorable": true}));
    log.push(json!({"type": "plan/mode", "data": {"active": false, "own": 1}}));
    let path = log.store(&user);
    let before = logs::read_reduced(&path);

    let answers = run_script(&user, json!([{"resume": "s"}, {"fork": ["s", "f", null]}, {"say": ["f", "go on"]}]));
    assert_summaries(&answers, "ok ok ok");
    assert!(logs::read(&path).starts_with(&before));
    // A fork is a new file, which the other program can open.
    assert!(logs::read(&log_of(&user, "f"))[1..].starts_with(&before[1..]));
    assert_eq!(data_of(&logs::read_reduced(&log_of(&user, "f")), "job/ended").count(), 0);
}
