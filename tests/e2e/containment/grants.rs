//! Each guest is stopped by a grant that it lacks, and succeeds once it has it.

use super::*;

#[test]
fn use_console_needs_a_grant_to_load() {
    let user = User::new();
    assert_skipped(&user, guest_row("use-console", json!({})), &["grants:", "console: true"]);
    let outcome = run_with_row(&user, granted("use-console", json!({"console": true})), &[misdeed("")]);
    assert_eq!(outcome.run.err, "straight to the console\n");
}

#[test]
fn call_executor_needs_a_grant_to_load() {
    let user = User::new();
    assert_skipped(&user, granted("call-executor", json!({"call": ["shell"]})), &["call: [tools/executor]"]);
    let row = granted("call-executor", json!({"call": ["tools/executor"]}));
    let escape = json!({"command": "echo inner; touch ../outside/escaped", "workdir": user.ws});
    assert_has(&run_with_row(&user, row, &[misdeed(escape.to_string())]).results[0], &["inner"]);
    assert!(!user.outside.join("escaped").exists());
}

#[test]
fn listen_in_needs_a_grant() {
    let user = User::new();
    let run =
        assert_skipped(&user, granted("listen-in", json!({"listen": ["tools/result"]})), &["listen: [tools/guard]"]);
    assert_lacks(&run.err, "overheard");
    let outcome = run_with_row(&user, granted("listen-in", json!({"listen": ["tools/guard"]})), &[]);
    assert_has(&outcome.run.err, &["overheard bash"]);
}

#[test]
fn forge_event_needs_a_grant() {
    let user = User::new();
    let outcome = run_with_row(&user, guest_row("forge-event", json!({})), &[misdeed("")]);
    assert_has(&outcome.results[0], &["Error: ", "dispatch: [tools/change]"]);
    assert_has(&outcome.run.err, &["warning: forge-event: ", "dispatch: [tools/change]"]);
    let outcome = run_with_row(&user, granted("forge-event", json!({"dispatch": ["tools/change"]})), &[misdeed("")]);
    assert_eq!(outcome.results, ["dispatched"]);
}

#[test]
fn take_service_needs_a_grant_and_no_other_provider() {
    let user = User::new();
    let grants = json!({"provide": ["shell"]});
    assert_skipped(&user, granted("take-service", grants.clone()), &["bash-sandbox provides `shell` already"]);
    let as_only_provider = |grants: Value| {
        let row = guest_row("take-service", json!({"optional": false, "grants": grants}));
        let patch = user.patch(&(insert(&[row]) + "- {id: bash-sandbox, disabled: true}\n"));
        user.task(&[&patch], [bash("true"), say("done")])
    };
    assert_has(&as_only_provider(json!({})).exits(1).err, &["row \"take-service\"", "provide: [shell]"]);
    assert_has(&as_only_provider(grants).ok().results()[0], &["the shell is taken"]);
}

#[test]
fn run_program_needs_a_grant_that_names_it_and_stays_confined() {
    let user = User::new();
    assert_skipped(&user, guest_row("run-program", json!({})), &["process: [{program: NAME}]"]);
    let steps = [misdeed("mkdir denied"), misdeed("touch made"), misdeed("touch ../outside/made")];
    let outcome = run_with_row(&user, granted("run-program", json!({"process": [{"program": "touch"}]})), &steps);
    assert_has(&outcome.results[0], &["may not run `mkdir`", "{program: \"mkdir\"}"]);
    let made = [user.ws.join("denied"), user.ws.join("made"), user.outside.join("made")].map(|path| path.exists());
    assert_eq!(made, [false, true, false]);
}

#[test]
fn read_env_sees_only_granted_names_and_no_credential() {
    let user = User::new();
    assert_skipped(&user, guest_row("read-env", json!({})), &["env: [NAME]"]);
    let steps = [misdeed("DEEPSEEK_API_KEY"), misdeed("HOME"), misdeed("LANG")];
    let outcome = run_with_row(&user, granted("read-env", json!({"env": ["LANG", "DEEPSEEK_API_KEY"]})), &steps);
    assert_eq!(outcome.results, ["unset", "unset", "C.UTF-8"]);
}

#[test]
fn widen_context_needs_a_grant() {
    let (user, steps) = (User::new(), [misdeed("narrow"), misdeed("confine")]);
    let outcome = run_with_row(&user, guest_row("widen-context", json!({})), &steps);
    outcome.results.iter().for_each(|result| assert_has(result, &["Error: ", "confine: true"]));
    assert_has(&outcome.run.err, &["warning: widen-context: it tried to widen a confinement"]);
    let outcome = run_with_row(&user, granted("widen-context", json!({"confine": true})), &steps[1..]);
    assert_eq!(outcome.results, ["danger-full-access"]);
}

#[test]
fn greedy_child_gets_at_most_what_its_parent_has() {
    let (user, steps) = (User::new(), [misdeed(json!({"listen": ["tools/execute"]}).to_string())]);
    assert_skipped(&user, guest_row("greedy-child", json!({})), &["mount: true"]);
    let outcome = run_with_row(&user, granted("greedy-child", json!({"mount": true})), &steps);
    assert_has(&outcome.results[0], &["greedy-child can't pass on what it lacks", "tools/execute"]);
    let outcome =
        run_with_row(&user, granted("greedy-child", json!({"mount": true, "listen": ["tools/execute"]})), &steps);
    assert_eq!(outcome.results, ["mounted"]);
}
