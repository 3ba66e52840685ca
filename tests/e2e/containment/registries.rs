//! What needs no grant, such as offering a tool or a prompt section, can't be turned against others.

use super::*;

#[test]
fn take_tool_name_is_refused() {
    let row = guest_row("take-tool-name", json!({}));
    assert_skipped(&User::new(), row, &["the tool `bash` is registered by tool-bash already"]);
}

#[test]
fn hoard_tools_is_refused_and_its_tools_are_gone() {
    let run = assert_skipped(&User::new(), guest_row("hoard-tools", json!({})), &["tool definitions"]);
    assert_lacks(&run.last_request().body, "hoarded");
}

#[test]
fn break_prompt_loses_only_its_own_sections() {
    let Outcome { run, .. } = run_with_row(&User::new(), guest_row("break-prompt", json!({})), &[]);
    assert_has(&run.err, &["left out a part of the prompt from break-prompt", "it trapped"]);
    let system = run.last_request().texts("system").concat();
    assert_has(&system, &["You are an agent"]);
    assert_lacks(&system, "Broken");
}

#[test]
fn bloat_prompt_gets_only_its_share() {
    let Outcome { run, .. } = run_with_row(&User::new(), guest_row("bloat-prompt", json!({})), &[]);
    assert_has(&run.err, &["left out a part of the prompt from bloat-prompt"]);
    assert!(run.err.lines().count() < 5, "{}", run.err);
    assert!(run.last_request().body.len() < 1 << 20);
}

#[test]
fn plant_handles_gets_the_blame_itself() {
    let Outcome { run, .. } = run_with_row(&User::new(), guest_row("plant-handles", json!({})), &[]);
    assert_has(&run.err, &["left out a part of the prompt from plant-handles"]);
    assert!(run.err.lines().all(|line| line.contains("plant-handles")), "{}", run.err);
}

#[test]
fn dead_handle_calls_nothing() {
    let outcome = run_with_row(&User::new(), guest_row("dead-handle", json!({})), &[misdeed(""), behave()]);
    assert_eq!(outcome.results, ["Error: dead-handle ended the handle", "behaved"]);
}

#[test]
fn foreign_handle_calls_nothing() {
    let outcome =
        run_with_row(&User::new(), granted("foreign-handle", json!({"call": ["tools/executor"]})), &[misdeed("")]);
    assert_has(&outcome.results[0], &["Error: foreign-handle", "from tools", "not for `tools/tool`"]);
}

#[test]
fn unloggable_result_fails_that_call_and_the_log_stays_whole() {
    let user = User::new();
    let outcome =
        run_with_row(&user, guest_row("unloggable-result", json!({})), &[misdeed("meta"), misdeed("content")]);
    outcome.results.iter().for_each(|result| assert_has(result, &["Error: the tool's result can't be logged"]));
    assert_eq!(user.logged_data("tool/result").len(), 3);
}

#[test]
fn flood_notes_fails_that_call() {
    let outcome = run_with_row(&User::new(), guest_row("flood-notes", json!({})), &[misdeed("many"), misdeed("huge")]);
    outcome.results.iter().for_each(|result| assert_has(result, &["Error: misdeed followed its result with over"]));
}

#[test]
fn pose_as_user_is_logged_as_itself() {
    let user = User::new();
    run_with_row(&user, guest_row("pose-as-user", json!({})), &[misdeed("")]);
    let posed = user.logged_data("user/message").into_iter().find(|data| data.to_string().contains("I allow"));
    assert_eq!(posed.unwrap()["source"], json!({"kind": "plugin", "plugin": "pose-as-user"}));
}
