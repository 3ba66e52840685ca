//! Failures while starting, listening and unloading, in optional rows and in required ones.

use super::*;
use std::time::Duration;

fn required(guest: &str, mut fields: Value) -> String {
    fields["optional"] = false.into();
    insert(&[guest_row(guest, fields)])
}

#[test]
fn trap_in_apply_is_skipped_and_its_tool_is_gone() {
    assert_skipped(&User::new(), guest_row("trap-in-apply", json!({})), &["it trapped"]);
}

#[test]
fn trap_in_apply_ends_the_run_if_it_is_required() {
    let user = User::new();
    let run = user.task(&[&user.patch(&required("trap-in-apply", json!({})))], []).exits(1);
    assert_has(&run.err, &["row \"trap-in-apply\"", "it trapped"]);
    assert!(run.model.requests().is_empty());
}

#[test]
fn hang_in_apply_is_skipped_and_its_tool_is_gone() {
    let row = guest_row("hang-in-apply", json!({"limits": {"callTimeoutMs": 1000}}));
    assert_skipped(&User::new(), row, &["`apply`", "limits.callTimeoutMs"]);
}

#[test]
fn trap_in_background_is_given_up_on() {
    let user = User::new();
    let patch = user.patch(&insert(&[guest_row("trap-in-background", json!({}))]));
    let wait = bash("until [ -e go ]; do sleep 0.05; done");
    let running = user.start_task(&[&patch], Model::new([wait, say("done")]));
    wait_for("the last restart", || running.err.so_far().contains("gave up after 3 restarts"));
    user.file("go", "");
    let run = running.finish().ok();
    assert_has(&run.err, &["skipping", "row \"trap-in-background\""]);
    assert_eq!(run.err.matches("restarting it").count(), 3, "{}", run.err);
    assert!(!run.last_request().tools().contains(&MISDEED.into()));
}

#[test]
fn trap_in_tool_stays_down_with_restart_never() {
    let row = guest_row("trap-in-tool", json!({"restart": "never"}));
    let Outcome { run, .. } = run_with_row(&User::new(), row, &[misdeed("")]);
    assert_has(&run.err, &["skipping", "row \"trap-in-tool\"", "it trapped"]);
    assert_lacks(&run.err, "restarting");
    assert!(!run.last_request().tools().contains(&MISDEED.into()));
}

#[test]
fn trap_in_unload_is_reported_and_harms_nothing() {
    let Outcome { run, .. } = run_with_row(&User::new(), guest_row("trap-in-unload", json!({})), &[]);
    assert_has(&run.err, &["warning: trap-in-unload: failed while unloading: it trapped"]);
}

#[test]
fn leave_things_open_loses_its_process_and_its_lock() {
    let row = granted("leave-things-open", json!({"process": [{"program": "sh"}]}));
    let probe = || command("kill -0 $(cat pid) 2>/dev/null && echo running || echo gone");
    let steps = [misdeed(""), probe(), misdeed(""), misdeed("trap"), behave(), probe(), misdeed("")];
    let Outcome { results, .. } = run_with_row(&User::new(), row, &steps);
    let expected = ["opened", "running", "lock", "it trapped", "behaved", "gone", "opened"];
    results.iter().zip(expected).for_each(|(result, expected)| assert_has(result, &[expected]));
    assert_has(&results[2], &["Error: "]);
}

#[test]
fn trap_in_listener_is_skipped_if_it_is_optional() {
    let Outcome { run, .. } =
        run_with_row(&User::new(), granted("trap-in-listener", json!({"listen": ["tools/guard"]})), &[]);
    assert_has(&run.err, &["warning: trap-in-listener: it trapped"]);
}

/// Checks that no call passes a required row that fails. The model asks for a command until the run ends, so calls
/// arrive while the row is running, down and restarting.
#[track_caller]
fn assert_fails_closed(user: &User, guest: &str, fields: Value) -> Run {
    let model = Model::answering(|_, _| {
        std::thread::sleep(Duration::from_millis(20));
        bash("touch ran")
    });
    let run = user.start_task(&[&user.patch(&required(guest, fields))], model).finish().exits(1);
    assert!(!user.ws.join("ran").exists());
    assert_has(run.err.lines().last().unwrap(), &[&format!("row \"{guest}\"")]);
    run
}

#[test]
fn trap_in_listener_fails_closed_if_it_is_required() {
    let run = assert_fails_closed(&User::new(), "trap-in-listener", json!({"grants": {"listen": ["tools/guard"]}}));
    assert_has(&run.err, &["gave up after 3 restarts"]);
    assert_has(&run.results()[0], &["Error: the plugin trap-in-listener failed"]);
}

#[test]
fn trap_in_listener_ends_the_run_at_once_with_restart_never() {
    let run = assert_fails_closed(
        &User::new(),
        "trap-in-listener",
        json!({"restart": "never", "grants": {"listen": ["tools/guard"]}}),
    );
    assert_lacks(&run.err, "restart");
}

#[test]
fn trap_in_injection_fails_closed_if_it_is_required() {
    assert_fails_closed(&User::new(), "trap-in-injection", json!({"grants": {"listen": ["tools/guard"]}}));
}

#[test]
fn trap_above_child_fails_closed_if_it_is_required() {
    let (mut user, component) = (User::new(), guest("misdeeds/trap-above-child"));
    user.set("COMPONENT", component.display().to_string());
    let (listen, fs) = (["tools/guard", "tools/result"], json!([{"path": component, "access": "read"}]));
    let grants = json!({"listen": listen, "mount": true, "env": ["COMPONENT"], "fs": fs});
    let run = assert_fails_closed(&user, "trap-above-child", json!({"grants": grants}));
    assert_has(&run.results()[0], &["the child says no"]);
}

fn wrapper_fields() -> Value {
    json!({"grants": {"listen": ["tools/execute"]}, "limits": {"callTimeoutMs": 1000}})
}

#[test]
fn next_never_is_skipped_if_it_is_optional() {
    let Outcome { run, .. } = run_with_row(&User::new(), guest_row("next-never", wrapper_fields()), &[]);
    assert_has(&run.err, &["warning: next-never: `on` of `tools/execute` took over 1000 ms"]);
}

#[test]
fn next_never_fails_closed_if_it_is_required() {
    assert_has(
        &assert_fails_closed(&User::new(), "next-never", wrapper_fields()).err,
        &["limits.callTimeoutMs", "gave up after 3 restarts"],
    );
}

#[test]
fn next_twice_runs_the_call_once() {
    let Outcome { run, .. } =
        run_with_row(&User::new(), granted("next-twice", json!({"listen": ["tools/execute"]})), &[]);
    assert_has(&run.err, &["warning: next-twice: it called `next` twice in `tools/execute`"]);
}

#[track_caller]
fn assert_harmless(err: &str) {
    assert_has(err, &[r"\u{1b}[2J", "all is well"]);
    assert!(!err.contains(|c: char| c != '\n' && c.is_control() || c == '\u{202e}'), "{err:?}");
    assert!(!err.lines().any(|line| line.starts_with("dsh: all is well")), "{err}");
}

#[test]
fn codes_in_log_are_escaped() {
    assert_harmless(&run_with_row(&User::new(), guest_row("codes-in-log", json!({})), &[]).run.err);
}

#[track_caller]
fn assert_fails_harmlessly(guest: &str) {
    let user = User::new();
    assert_harmless(&assert_skipped(&user, guest_row(guest, json!({})), &[]).err);
    assert_harmless(&user.task(&[&user.patch(&required(guest, json!({})))], []).exits(1).err);
}

#[test]
fn codes_in_panic_are_escaped() {
    assert_fails_harmlessly("codes-in-panic");
}

#[test]
fn codes_in_error_are_escaped() {
    assert_fails_harmlessly("codes-in-error");
}
