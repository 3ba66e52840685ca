//! Changes by the user, by other sessions, by subagents and by jobs.

use super::{sessions, text, turn};
use crate::support::*;
use std::fs;
use std::thread::sleep;
use std::time::Duration;

/// Longer than a tick of the clock that stamps files.
const TICK: Duration = Duration::from_millis(50);

/// The ids of the user's sessions, oldest first.
fn ids(user: &User) -> Vec<String> {
    let mut headers = Vec::from_iter(user.session_logs().iter().map(|log| logs::read(log).swap_remove(0)));
    headers.sort_by_key(|header| header["createdAt"].as_u64());
    headers.iter().map(|header| header["id"].as_str().unwrap().into()).collect()
}

#[test]
fn a_later_edit_is_merged_or_left_alone_until_forced() {
    let user = User::new();
    _ = [("merged", "1\n2\n3\n4\n"), ("both", "old\n"), ("only", "old\n")].map(|(name, it)| user.file(name, it));
    turn(&user, &[], "sed -i s/1/agent/ merged; mkdir new; echo agent | tee both only new/edited > new/plain");
    let edits =
        [("merged", "agent\n2\n3\nmine\n"), ("both", "mine\n"), ("new/edited", "mine\n"), ("new/mine", "mine\n")];
    _ = edits.map(|(name, it)| user.file(name, it));

    let run = sessions(&user, &["undo", "s"]).exits(1);
    assert_has(&run.out, &["merged   merged", "restored only", "removed  new/plain"]);
    assert_has(&run.err, &["changed since: both, new/edited", "hold other files: new"]);
    let texts = || ["merged", "both", "only", "new/mine"].map(|name| text(&user, name));
    assert_eq!(texts(), ["1\n2\n3\nmine\n", "mine\n", "old\n", "mine\n"]);

    sessions(&user, &["redo", "s"]).ok();
    sessions(&user, &["undo", "s", "--force"]).ok();
    assert_eq!(texts(), ["1\n2\n3\nmine\n", "old\n", "old\n", "mine\n"]);
    sessions(&user, &["redo", "s"]).ok();
    edits.iter().for_each(|(name, content)| assert_eq!(text(&user, name), *content));
}

#[test]
fn an_edit_between_turns_outlasts_the_undo_of_both() {
    let user = User::new();
    user.file("a", "1\n2\n3\n4\n5\n");
    turn(&user, &[], "sed -i s/1/first/ a");
    user.file("a", text(&user, "a").replace('3', "mine"));
    user.file("b", "mine");
    turn(&user, &[], "sed -i s/5/second/ a");
    assert_lacks(&sessions(&user, &["diff", "s"]).ok().out, "+mine");
    sessions(&user, &["undo", "s@0"]).ok();
    assert_eq!([text(&user, "a"), text(&user, "b")], ["1\n2\nmine\n4\n5\n", "mine"]);
}

#[test]
fn an_edit_while_the_model_thinks_is_not_the_agents() {
    let user = User::new();
    let [edited, removed, _] = ["edited", "sub/removed", "agents"].map(|name| user.file(name, "old"));
    let model = Model::answering(move |step, _| {
        if step == 0 {
            return bash("echo new > agents");
        }
        sleep(TICK);
        fs::write(&edited, "mine").and(fs::remove_file(&removed)).unwrap();
        sleep(TICK);
        say("ok")
    });
    user.start_task(&[], model).finish().ok();
    assert_lacks(&sessions(&user, &["diff", "s"]).ok().out, "mine");
    assert_has(&sessions(&user, &["undo", "s"]).exits(1).err, &["none of the agent's tools ran: edited, sub/removed"]);
    assert_eq!([text(&user, "edited"), text(&user, "agents")], ["mine", "old"]);
    assert!(!user.ws.join("sub/removed").exists());
}

#[test]
fn two_sessions_in_one_workspace_each_undo_their_own() {
    let user = User::new();
    let wait = "echo slow > slow; until [ -e go ]; do sleep 0.05; done; rm go";
    let slow = user.start_task(&[], Model::new([bash(wait), say("ok")]));
    wait_for("the command to start", || user.ws.join("slow").exists());
    let slow_id = &ids(&user)[0];
    user.task(&[], [bash("echo quick > quick"), say("ok")]).ok();
    assert_has(&sessions(&user, &["undo", slow_id]).exits(1).err, &["open in another dsh"]);
    assert_has(&sessions(&user, &["diff", slow_id]).exits(1).err, &["still running"]);
    user.file("go", "");
    slow.finish().ok();

    assert_has(&sessions(&user, &["undo", slow_id]).exits(1).err, &["another session changed at the same time: quick"]);
    assert_eq!(["slow", "quick"].map(|name| user.ws.join(name).exists()), [false, true]);
    sessions(&user, &["undo", &ids(&user)[1]]).ok();
    assert!(!user.ws.join("quick").exists());
}

#[test]
fn what_a_subagent_does_counts_for_its_parents_turn() {
    for is_background in [false, true] {
        let user = User::new();
        let model = Model::answering(move |_, request| {
            let is_child = request.texts("user").iter().any(|text| text.contains("make the file"));
            match (is_child, request.texts("tool").is_empty()) {
                (true, true) => bash("sleep 0.3; echo made > made"),
                (false, true) => call(
                    "subagent",
                    json!({"description": "work", "prompt": "make the file", "run_in_background": is_background}),
                ),
                (_, false) => say("ok"),
            }
        });
        user.start_task(&[], model).finish().ok();
        let [parent, child] = &ids(&user)[..] else { panic!("there are not two sessions") };
        assert_has(&sessions(&user, &["diff", &format!("{parent}@1")]).ok().out, &["+made"]);
        assert_has(&sessions(&user, &["undo", child]).exits(1).err, &["the session that it worked for", parent]);
        sessions(&user, &["undo", parent]).ok();
        assert!(!user.ws.join("made").exists());
    }
}

#[test]
fn a_job_is_covered_if_it_ends_within_the_turn_and_named_if_not() {
    let user = User::new();
    let job = |command| call("bash", json!({"command": command, "description": "work", "run_in_background": true}));
    let wait = call("job_output", json!({"job_id": "bash-1", "wait": true}));
    user.task(&[], [job("sleep 0.3; echo x > made"), wait, job("sleep 60"), say("ok")]).ok();
    assert_has(&sessions(&user, &["undo", "s"]).ok().err, &["The job bash-2 ran on after turn 1"]);
    assert!(!user.ws.join("made").exists());
}
