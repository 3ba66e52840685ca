//! Children that are continued or reported after dsh restarts.

use super::*;
use rustix::process::Signal;

/// Leaves a root with one settled child, `keeper`.
fn first_run(user: &User, flags: &[&str]) {
    run_script(user, flags, |who, step, current| match (who, step) {
        (ROOT, 0) => call("subagent", task("keeper")),
        (ROOT, _) => current.answer_once_received("heron", "ok"),
        (_, 0) => bash("touch before"),
        _ => say("the word is heron"),
    });
}

#[test]
fn a_child_is_continued_after_a_restart_as_it_was_set_up_and_under_a_narrower_parent() {
    let user = User::new();
    let config = "persona: You keep words., agentOptions: {model: small}, toolFilter: {deny: [edit, todo_write]}";
    first_run(&user, &[&tool_config(&user, config)]);
    let no_todos = user.patch("- id: tool-todo\n  disabled: true\n");
    let run = run_script(&user, &["--continue", "--permission", "read-only", &no_todos], |who, step, current| {
        match (who, step) {
            (ROOT, 0) => call("list_agents", json!({})),
            (ROOT, 1) => follow_up(current.child(0), "again"),
            (ROOT, _) => current.answer_once_received("still heron", "ok"),
            (_, 0) => bash("touch after"),
            _ => say("still heron"),
        }
    });
    let (log, asked) = (Log::of(&user, "keeper"), last_request_of(&run, "again"));
    assert_eq!((run.out.as_str(), &run.results()[1]), ("ok\n", &format!("{} [ready] — keeper", log.id())));
    assert_has(&asked.body, &["the word is heron", "You keep words.", r#""model":"small""#]);
    assert!(asked.tools().contains(&"report".into()) && !asked.tools().contains(&"edit".into()));
    assert_eq!(["before", "after"].map(|name| user.ws.join(name).exists()), [true, false]);
    assert_eq!((log.turn_end_reasons(), user.session_logs().len()), (vec![json!("completed"); 2], 2));
}

#[test]
fn a_stored_child_refuses_other_sessions_and_a_damaged_one_is_reported() {
    let user = User::new();
    first_run(&user, &[]);
    let (root, child) = (Log::of(&user, ROOT), Log::of(&user, "keeper"));
    let steps = || [call("list_agents", json!({})), follow_up(child.id().into(), "again"), say("ok")];
    let results = user.task(&[], steps()).ok().results();
    assert_eq!(results[0], "(no subagents)");
    assert_has(&results[1], &["Error: ", "not a subagent that you started"]);

    std::fs::write(&child.path, "not a log\n").unwrap();
    let results = user.task(&["--resume", root.id()], steps()).ok().results();
    assert_eq!(results[1], format!("{} [diagnostic: corrupt]", child.id()));
    assert_has(&results[2], &["Error: ", "can't be continued"]);
}

#[test]
fn after_a_kill_in_a_fan_out_each_child_is_reported_once_and_can_be_continued() {
    let user = User::new();
    let model = scripted_model(|who, step, _| match (who, step) {
        (ROOT, 0) => calls(&[("subagent", task("a")), ("subagent", task("b"))]),
        (ROOT, _) => calls(&[("subagent", foreground_task("slow")), ("subagent", foreground_task("quick"))]),
        ("quick", _) => say("quick is done"),
        (_, 0) => Reply { parts: [stall(&format!("{who} has begun")).parts, bash("true").parts].concat(), ..say("") },
        _ => stall(""),
    });
    let running = user.start_task(&[&delegator_patch(&user, &[])], model);
    running.wait_for_requests(9);
    wait_for("the quick child", || running.err.so_far().contains("end quick"));
    running.signal(Signal::KILL);
    running.finish();

    let run = run_script(&user, &["--continue"], |who, step, current| match (who, step) {
        (ROOT, 0) => follow_up(current.child(0), "go on"),
        (ROOT, _) => current.answer_once_received("a is done", "ok"),
        _ => say("a is done"),
    });
    let received = run.model.requests()[0].texts("user").concat();
    assert_has(&received, &["(a) failed", "a has begun", "b has begun", "slow has begun", "quick is done"]);
    assert_eq!(received.matches("send_message continues it").count(), 2);
    assert_eq!(
        (run.out.as_str(), last_request_of(&run, "go on").texts("assistant")),
        ("ok\n", vec!["a has begun".into()])
    );
    assert_eq!(Log::of(&user, "a").turn_end_reasons(), ["interrupted", "completed"]);

    let received = user.task(&["--continue"], [say("ok")]).ok().last_request().texts("user").concat();
    assert_eq!(["(b) failed", "(quick) finished"].map(|notice| received.matches(notice).count()), [1, 1]);
}
