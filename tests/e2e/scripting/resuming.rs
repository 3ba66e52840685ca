use super::*;

fn start_session(user: &User, flags: &[&str], answer: &str) -> String {
    session_id(&user.task(&[flags, &["--json"]].concat(), [say(answer)]).ok())
}

#[test]
fn a_prefix_resumes_and_only_this_runs_answer_is_printed() {
    let user = User::new();
    let id = start_session(&user, &[], "first");
    let run = headless(&user, &["--resume", &id[8..14], "and then"], [say("second")]).ok();
    assert_eq!((&*run.out, &*run.err), ("second\n", ""));
    assert_eq!(run.last_request().texts("assistant"), ["first"]);
    assert_eq!(user.task(&["--resume", &id], [failure(400, "no")]).exits(1).out, "");
    assert_eq!(user.logged_data("turn/start").len(), 3);

    let unknown = user.task(&["--resume", &format!("{}zz", &id[..20])], []).exits(1);
    assert_has(&unknown.err, &[&id]);
}

#[test]
fn continue_takes_the_latest_session_of_this_folder() {
    let user = User::new();
    assert_has(&user.task(&["--continue"], []).exits(1).err, &["no session to continue"]);
    start_session(&user, &[], "older");
    start_session(&user, &[], "newer");
    start_session(&user, &["--cwd", "../outside"], "elsewhere");
    assert_eq!(user.task(&["--continue"], [say("ok")]).ok().last_request().texts("assistant"), ["newer"]);
}

#[test]
fn a_fork_copies_turns_and_leaves_its_source_alone() {
    let user = User::new();
    let id = start_session(&user, &[], "one");
    user.task(&["--continue"], [say("two")]).ok();
    let source = user.session_logs().remove(0);
    let before = std::fs::read(&source).unwrap();
    for (point, history) in [(format!("{id}@1"), &["one"][..]), (id.clone(), &["one", "two"])] {
        let run = user.task(&["--fork", &point, "--json"], [say("forked")]).ok();
        assert_eq!(run.last_request().texts("assistant"), history);
        assert_ne!(session_id(&run), id);
        assert!(events_and_result(&run).0.iter().all(|event| event["parentSessionId"].is_null()));
    }
    assert_has(&user.task(&["--fork", &format!("{id}@3")], []).exits(1).err, &["turn 3"]);
    assert_eq!((std::fs::read(&source).unwrap(), user.session_logs().len()), (before, 3));
}

#[test]
fn a_session_works_where_it_began_and_a_fork_where_it_is_run() {
    let user = User::new();
    let id = start_session(&user, &["--cwd", "../outside"], "begun");
    let resumed = user.task(&["--resume", &id], [bash("touch resumed"), say("ok")]).ok();
    assert_has(&resumed.err, &["works in", "outside"]);
    assert!(user.outside.join("resumed").exists());
    assert_has(&user.task(&["--resume", &id, "--cwd", "."], []).exits(2).err, &["--fork"]);

    std::fs::remove_dir_all(&user.outside).unwrap();
    assert_has(&user.task(&["--resume", &id], []).exits(2).err, &["is gone", "--fork"]);
    user.task(&["--fork", &id], [bash("touch forked"), say("ok")]).ok();
    assert!(user.ws.join("forked").exists());
}

#[test]
fn a_session_keeps_its_model_unless_a_flag_says_otherwise() {
    let user = User::new();
    start_session(&user, &["--model", "chosen", "--effort", "LOW"], "begun");
    for (flags, model) in [(&[][..], "chosen"), (&["--model", "next"], "next")] {
        let request = user.task(&[flags, &["--continue"]].concat(), [say("ok")]).ok().last_request().json();
        assert_eq!((&request["model"], &request["reasoning_effort"]), (&json!(model), &json!("low")));
    }
}

#[test]
fn a_conversation_moves_to_another_server_only_when_told_to() {
    let (user, local) = (User::new(), Model::new([say("private")]));
    user.task(&["--base-url", &local.url, "--model", "local"], []).ok();
    let refused = user.task(&["--continue"], []).exits(2);
    assert_has(&refused.err, &["--base-url", "--model local", "deepseek-official"]);
    assert!(refused.model.requests().is_empty());
    let moved = user.task(&["--continue", "--provider", "deepseek-official"], [say("ok")]).ok().last_request();
    assert_eq!(moved.json()["model"], "deepseek-flash");
}

#[test]
fn a_session_keeps_its_permissions_unless_the_caller_names_others() {
    let mut user = User::new();
    let writes = |user: &User, flags: &[&str]| {
        let run = user.task(&[flags, &["--continue"]].concat(), [bash("touch made"), say("ok")]).ok();
        (std::fs::remove_file(user.ws.join("made")).is_ok(), run.err.contains("keeps its mode"))
    };
    start_session(&user, &["--permission", "danger-full-access"], "begun");
    assert_eq!(writes(&user, &[]), (true, true));
    assert_eq!(writes(user.set("DSH_PERMISSION_MODE", "read-only"), &[]), (false, false));
    assert_eq!(user.logged_data("approval/policy").pop().unwrap()["policy"], "ask");
    user.env.remove("DSH_PERMISSION_MODE");
    assert_eq!(writes(&user, &[]), (false, false));
    assert_eq!(writes(&user, &["--permission", "workspace-write"]), (true, false));
}
