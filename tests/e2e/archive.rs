//! The `dsh sessions` command.

use crate::support::logs::{self, Log};
use crate::support::*;
use std::fs;

fn sessions(user: &User, arguments: &[&str]) -> Run {
    user.dsh(&[&["sessions"], arguments].concat(), [])
}

fn json_lines(run: Run) -> Vec<Value> {
    run.ok().out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Records a session that edits `a.txt`, restores the file, and returns the session's id.
fn recorded_edit(user: &User) -> String {
    user.file("a.txt", "old line\n");
    let edit = json!({"file_path": "a.txt", "old_string": "old", "new_string": "new"});
    let script =
        [call("read", json!({"file_path": "a.txt"})), call("edit", edit), bash("cat a.txt; pwd"), say("Edited.")];
    let result = json_lines(user.task(&["--json"], script)).pop().unwrap();
    user.file("a.txt", "old line\n");
    result["sessionId"].as_str().unwrap().into()
}

#[test]
fn list_shows_titles_and_skips_a_bad_log() {
    let user = User::new();
    assert_has(&sessions(&user, &["list"]).ok().err, &["no sessions yet"]);
    let id = recorded_edit(&user);
    user.task(&["--cwd", "../outside"], [say("elsewhere")]).ok();
    Log::new(&user, "session-junk").store_bytes(&user, true, b"junk");

    let all = sessions(&user, &["list"]).ok();
    assert_eq!(all.out.lines().count(), 2);
    assert_has(&all.err, &["skipping session-junk"]);
    let [here] = &json_lines(sessions(&user, &["list", "--here", "--json"]))[..] else { panic!() };
    assert_eq!([&here["id"], &here["title"], &here["cwd"]], [&json!(id), &json!("do the task"), &json!(user.ws)]);
    assert_has(&sessions(&user, &["lst"]).exits(2).err, &["is not one of list"]);
}

#[test]
fn show_has_the_diff_and_the_tokens_and_search_finds_a_result() {
    let user = User::new();
    let id = recorded_edit(&user);
    assert_has(
        &sessions(&user, &["show", &id[8..14]]).ok().out,
        &["do the task", "-old line", "+new line", "Edited.", "400"],
    );
    assert_has(&sessions(&user, &["show", &format!("{}x", &id[..20])]).exits(1).err, &[&id]);

    let [found] = &json_lines(sessions(&user, &["search", "NEW", "line", "--json"]))[..] else { panic!() };
    assert_eq!(found["id"], id);
    assert!(found["matches"].as_array().unwrap().iter().any(|found| found["source"] == "bash"), "{found}");
    assert_has(&sessions(&user, &["search", "new.*"]).ok().err, &["no session holds"]);
}

#[test]
fn exports_escape_markup_and_control_codes() {
    let (user, hostile) = (User::new(), "<script>alert(1)</script> \x1b[2J ``` ![x](http://127.0.0.1/a.png)");
    let mut log = Log::new(&user, "session-a");
    log.start_turn(hostile).reply(hostile, &["c"]).call("c").result("c", hostile).end_step().answer("a b c d");
    let path = log.store(&user);

    let html = sessions(&user, &["export", "a", "--format", "HTML"]).ok().out;
    assert_has(&html, &["&lt;script&gt;", "a b c d"]);
    ["<script", "<img"].into_iter().for_each(|tag| assert_lacks(&html, tag));
    for text in [html, sessions(&user, &["export", "a"]).ok().out, sessions(&user, &["show", "a"]).ok().out] {
        assert_has(&text, &["alert(1)"]);
        assert_lacks(&text, "\x1b");
    }
    assert_eq!(json_lines(sessions(&user, &["export", "a", "--format", "jsonl"])), logs::read(&path));
}

#[test]
fn verify_names_the_broken_rule_and_changes_nothing() {
    let user = User::new();
    let good = recorded_edit(&user);
    assert_has(&sessions(&user, &["verify"]).ok().out, &[&good, "1 session checked, 0 faulty"]);

    let path = Log::new(&user, "session-bad").start_turn("q").reply("a b", &[]).result("stray", "x").store(&user);
    let before = fs::read(&path).unwrap();
    assert_has(
        &sessions(&user, &["verify"]).exits(1).out,
        &["faulty session-bad", "stray", "2 sessions checked, 1 faulty"],
    );
    sessions(&user, &["verify", &good]).ok();
    assert_eq!(fs::read(&path).unwrap(), before);
}

#[test]
fn rm_removes_subagents_too_and_refuses_a_session_in_use() {
    let user = User::new();
    Log::of_turns(&user, "session-parent", 1).store(&user);
    for (id, origin) in [("session-child", Some("subagent")), ("session-fork", None)] {
        let mut log = Log::of_turns(&user, id, 1);
        log.header["parentSession"] = "session-parent".into();
        origin.into_iter().for_each(|origin| log.header["origin"] = origin.into());
        log.store(&user);
    }
    sessions(&user, &["rm", "parent", "nothing"]).exits(1);
    assert_eq!(user.session_logs().len(), 3);
    assert_eq!(sessions(&user, &["rm", "parent"]).ok().out, "Removed session-parent\nRemoved session-child\n");

    let running = user.start_task(&["--resume", "fork"], Model::new([Reply::raw("").then(Then::Stall)]));
    running.wait_for_requests(1);
    assert_has(&sessions(&user, &["rm", "fork"]).exits(1).err, &["session-fork"]);
    assert_eq!(user.session_logs().len(), 1);
}

#[test]
fn a_replay_works_in_a_copy_and_reports_the_first_difference() {
    let user = User::new();
    let id = recorded_edit(&user);
    let same = sessions(&user, &["replay", &id]).ok();
    assert_eq!((&*same.out, same.model.requests().len()), ("No difference in 4 requests.\n", 0));
    assert_eq!(
        (fs::read_to_string(user.ws.join("a.txt")).unwrap(), user.session_logs().len()),
        ("old line\n".into(), 1)
    );

    let fewer_tools = user.patch("- {id: tool-todo, disabled: true}");
    assert_has(
        &sessions(&user, &["replay", &id, &fewer_tools]).exits(1).out,
        &["the list of tools differs", "todo_write"],
    );
    user.file("a.txt", "another line\n");
    assert_has(
        &sessions(&user, &["replay", &id]).exits(1).out,
        &["step 1: the result of read differs", "another line"],
    );
    user.file(user.outside.join("a.txt"), "old line\n");
    sessions(&user, &["replay", &id, "--from", "../outside"]).ok();
}
