//! Each guest is stopped by a grant that it lacks, and succeeds once it has it.

use super::*;

#[test]
fn use_console_needs_a_grant_to_load() {
    let user = User::new();
    is_skipped(&user, stranger("use-console", json!({})), &["grants:", "console: true"]);
    let seen = beside(&user, granted("use-console", json!({"console": true})), &[misdeed("")]);
    assert_eq!(seen.run.err, "straight to the console\n");
}

#[test]
fn call_executor_needs_a_grant_to_load() {
    let user = User::new();
    is_skipped(&user, granted("call-executor", json!({"call": ["shell"]})), &["call: [tools/executor]"]);
    let row = granted("call-executor", json!({"call": ["tools/executor"]}));
    let escape = json!({"command": "echo inner; touch ../outside/escaped", "workdir": user.ws});
    assert_has(&beside(&user, row, &[misdeed(escape.to_string())]).results[0], &["inner"]);
    assert!(!user.outside.join("escaped").exists());
}

#[test]
fn listen_in_needs_a_grant() {
    let user = User::new();
    let run = is_skipped(&user, granted("listen-in", json!({"listen": ["tools/result"]})), &["listen: [tools/guard]"]);
    assert_lacks(&run.err, "overheard");
    let seen = beside(&user, granted("listen-in", json!({"listen": ["tools/guard"]})), &[]);
    assert_has(&seen.run.err, &["overheard bash"]);
}

#[test]
fn forge_event_needs_a_grant() {
    let user = User::new();
    let seen = beside(&user, stranger("forge-event", json!({})), &[misdeed("")]);
    assert_has(&seen.results[0], &["Error: ", "dispatch: [tools/change]"]);
    assert_has(&seen.run.err, &["warning: forge-event: ", "dispatch: [tools/change]"]);
    let seen = beside(&user, granted("forge-event", json!({"dispatch": ["tools/change"]})), &[misdeed("")]);
    assert_eq!(seen.results, ["dispatched"]);
}

#[test]
fn take_service_needs_a_grant_and_a_vacancy() {
    let user = User::new();
    let grants = json!({"provide": ["shell"]});
    is_skipped(&user, granted("take-service", grants.clone()), &["bash-sandbox provides `shell` already"]);
    let in_its_place = |grants: Value| {
        let row = stranger("take-service", json!({"optional": false, "grants": grants}));
        let patch = user.patch(&(insert(&[row]) + "- {id: bash-sandbox, disabled: true}\n"));
        user.task(&[&patch], [bash("true"), say("done")])
    };
    assert_has(&in_its_place(json!({})).exits(1).err, &["row \"take-service\"", "provide: [shell]"]);
    assert_has(&in_its_place(grants).ok().results()[0], &["the shell is taken"]);
}

#[test]
fn run_program_needs_a_grant_that_names_it_and_stays_confined() {
    let user = User::new();
    is_skipped(&user, stranger("run-program", json!({})), &["process: [{program: NAME}]"]);
    let steps = [misdeed("mkdir denied"), misdeed("touch made"), misdeed("touch ../outside/made")];
    let seen = beside(&user, granted("run-program", json!({"process": [{"program": "touch"}]})), &steps);
    assert_has(&seen.results[0], &["may not run `mkdir`", "{program: \"mkdir\"}"]);
    let made = [user.ws.join("denied"), user.ws.join("made"), user.outside.join("made")].map(|path| path.exists());
    assert_eq!(made, [false, true, false]);
}

#[test]
fn read_env_sees_only_granted_names_and_no_credential() {
    let user = User::new();
    is_skipped(&user, stranger("read-env", json!({})), &["env: [NAME]"]);
    let steps = [misdeed("DEEPSEEK_API_KEY"), misdeed("HOME"), misdeed("LANG")];
    let seen = beside(&user, granted("read-env", json!({"env": ["LANG", "DEEPSEEK_API_KEY"]})), &steps);
    assert_eq!(seen.results, ["unset", "unset", "C.UTF-8"]);
}

#[test]
fn widen_context_needs_a_grant() {
    let (user, steps) = (User::new(), [misdeed("narrow"), misdeed("confine")]);
    let seen = beside(&user, stranger("widen-context", json!({})), &steps);
    seen.results.iter().for_each(|result| assert_has(result, &["Error: ", "confine: true"]));
    assert_has(&seen.run.err, &["warning: widen-context: it tried to widen a confinement"]);
    let seen = beside(&user, granted("widen-context", json!({"confine": true})), &steps[1..]);
    assert_eq!(seen.results, ["danger-full-access"]);
}

#[test]
fn greedy_child_gets_at_most_what_its_parent_has() {
    let (user, steps) = (User::new(), [misdeed(json!({"listen": ["tools/execute"]}).to_string())]);
    is_skipped(&user, stranger("greedy-child", json!({})), &["mount: true"]);
    let seen = beside(&user, granted("greedy-child", json!({"mount": true})), &steps);
    assert_has(&seen.results[0], &["greedy-child can't pass on what it lacks", "tools/execute"]);
    let seen = beside(&user, granted("greedy-child", json!({"mount": true, "listen": ["tools/execute"]})), &steps);
    assert_eq!(seen.results, ["mounted"]);
}
