//! Resuming and forking.

use super::*;
use crate::support::logs::{self, Log};
use std::fs;

fn questions(request: &Request) -> Vec<String> {
    request.texts("user").into_iter().filter(|text| text.starts_with("question")).collect()
}

#[test]
fn a_resume_continues_the_history_the_turn_numbers_and_the_inbox() {
    let user = User::new();
    run_script(&user, json!([{"create": "s"}, {"say": ["s", "question 1"]}, {"queue": ["s", "question 2"]}]));
    let script = json!([{"resume": "s"}, {"resume": "s"}, {"say": ["s", "question 3"]}]);
    let (answers, run) = run_script_with(&user, stub_model(), script);
    assert_summaries(&answers, "ok SESSION_ALREADY_EXISTS ok");
    assert_eq!(questions(&run.last_request()), ["question 1", "question 2", "question 3"]);
    assert_eq!(user.logged_data("turn/start"), [1, 2, 3].map(|turn| json!({"turn": turn})));
    let reasons: Vec<_> = user.logged_data("request/header").iter().map(|header| header["reason"].clone()).collect();
    assert_eq!(reasons, ["initial", "resume"]);

    run_script(&user, json!([{"resume": "s"}]));
    let reopened = user.logged();
    run_script(&user, json!([{"resume": "s"}, {"close": "s"}, {"resume": "s"}]));
    assert_eq!(user.logged(), reopened, "opening a log made it grow");
}

#[test]
fn a_log_of_several_megabytes_is_resumed_and_forked_whole() {
    for is_compressed in [true, false] {
        let user = User::new();
        let mut log = Log::new(&user, "s");
        let asked = Vec::from_iter((1..=30).map(|turn| format!("question {turn} {}", "é".repeat(40_000 + turn))));
        asked.iter().for_each(|question| _ = log.start_turn(question).answer("an answer").end_batch());
        // The run was cut short in a step.
        log.start_turn("go on").reply("I will read.", &["open"]).call("open");
        log.store_bytes(&user, is_compressed, &log.parts(is_compressed).concat());
        let script = json!([{"resume": "s"}, {"fork": ["s", "a", null]}, {"say": ["a", "and now?"]}]);
        let (answers, run) = run_script_with(&user, stub_model(), script);
        assert_summaries(&answers, "INTERRUPTED_TURN ok ok");
        assert!(questions(&run.last_request()) == asked);
        assert_has(&run.last_request().texts("tool")[0], &["may or may not have taken effect"]);
    }
}

#[test]
fn a_resume_sends_a_summary_in_place_of_what_it_replaced() {
    let user = User::new();
    Log::of_turns(&user, "s", 3).summarise("question 0").start_turn("question 4").answer("answer 4").store(&user);
    let (_, run) = run_script_with(&user, stub_model(), json!([{"resume": "s"}, {"say": ["s", "question 5"]}]));
    assert_eq!(questions(&run.last_request()), ["question 0", "question 4", "question 5"]);
}

#[test]
fn a_fork_copies_whole_turns_and_no_pending_input() {
    let user = User::new();
    let source = Log::of_turns(&user, "s", 2).store(&user);
    let before = fs::read(&source).unwrap();
    let script = json!([
        {"fork": ["s", "a", 3]}, {"fork": ["gone", "a", null]}, {"fork": ["s", "a", 1]}, {"say": ["a", "question a"]},
        {"queue": ["a", "question pending"]}, {"fork": ["a", "a", null]}, {"fork": ["a", "b", null]}, {"close": "b"},
        {"resume": "b"}, {"say": ["b", "question b"]},
    ]);
    let (answers, run) = run_script_with(&user, stub_model(), script);
    assert_summaries(&answers, "INVALID_BOUNDARY SESSION_NOT_FOUND ok ok ok SESSION_ALREADY_EXISTS ok ok ok ok");
    assert_eq!(questions(&run.last_request()), ["question 1", "question a", "question b"]);
    assert_eq!(fs::read(&source).unwrap(), before);

    let (parent, child) = (logs::read(&source), logs::read(&log_of(&user, "a")));
    assert_eq!(json!([child[0]["parentSession"], child[0]["seedLength"], child[0]["cwd"]]), json!(["s", 11, user.ws]));
    let mark = child.iter().position(|line| line["type"] == "session/end-seed").unwrap();
    assert_eq!((&child[1..mark], &child[mark]["seq"]), (&parent[1..mark], &json!(11)));
}

#[test]
fn what_was_read_may_be_changed_after_a_resume_unless_it_has_changed() {
    let user = User::new();
    let names = ["read", "stale", "unread"];
    names.iter().for_each(|name| _ = user.file(name, "old"));
    let reads = calls(&[("read", json!({"file_path": "read"})), ("read", json!({"file_path": "stale"}))]);
    run_script_with(&user, Model::new([reads, say("ok")]), json!([{"create": "s"}, {"say": ["s", "look"]}]));
    user.file("stale", "old, and more");

    let edits =
        calls(&names.map(|name| ("edit", json!({"file_path": name, "old_string": "old", "new_string": "new"}))));
    run_script_with(&user, Model::new([edits, say("ok")]), json!([{"resume": "s"}, {"say": ["s", "edit"]}]));
    assert_eq!(names.map(|name| fs::read_to_string(user.ws.join(name)).unwrap()), ["new", "old, and more", "old"]);
    let codes: Value =
        user.logged_data("tool/result")[2..].iter().map(|result| result["error"]["code"].clone()).collect();
    assert_eq!(codes, json!([null, "FS_STALE_VERSION", "FS_NOT_OBSERVED"]));
}

#[test]
fn a_session_opens_without_the_plugin_that_wrote_some_of_its_events() {
    let user = User::new();
    let note = json!({"type": "acme/note", "data": {"text": "kept"}});
    run_script(&user, json!([{"create": "s"}, {"append": ["s", [note]]}]));
    assert!(user.logged().iter().any(|event| event["type"] == "acme/note" && event["ignorable"] == true));
    assert_summaries(&run_script(&user, json!([{"resume": "s"}, {"say": ["s", "hi"]}])), "ok ok");

    // Unmarked, it may be from a newer harness and matter, so only a copy goes on without it.
    Log::of_turns(&user, "unmarked", 1).push(note).store(&user);
    let script =
        json!([{"resume": "unmarked"}, {"fork": ["unmarked", "copy", null]}, {"close": "copy"}, {"resume": "copy"}]);
    let answers = run_script(&user, script);
    assert_summaries(&answers, "UNSUPPORTED_LOG UNKNOWN_EVENT ok ok");
    assert_has(message(&answers[0]), &["acme/note", "fork"]);
}
