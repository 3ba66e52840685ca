//! Questions to the user, and plan mode.

use crate::commands::enter;
use crate::support::*;

fn ask() -> Reply {
    let options = json!([{"label": "Red"}, {"label": "Blue", "description": "like the sea"}]);
    let questions =
        json!([{"id": "colour", "question": "Which colour?", "options": options}, {"id": "why", "question": "Why?"}]);
    call("ask_user_question", json!({"questions": questions}))
}

fn propose() -> Reply {
    call("exit_plan_mode", json!({"plan": "# Make a file\n\nTouch it."}))
}

fn on_terminal(user: &User, flags: &[&str], script: impl IntoIterator<Item = Reply>) -> Terminal {
    Terminal::start(user, Model::new(script), &[&HEADLESS, flags, &["do the task"]].concat(), false)
}

#[test]
fn a_question_is_answered_at_the_terminal() {
    let user = User::new();
    let mut terminal = on_terminal(&user, &[], [ask(), say("ok")]);
    terminal.wait_for("A number, or your own words: ");
    terminal.press("2\n");
    terminal.wait_for("Your answer: ");
    terminal.press("it is calm\n");
    let answers: Value = serde_json::from_str(&terminal.finish().ok().results()[0]).unwrap();
    let expected =
        json!([{"id": "colour", "selected": ["Blue"]}, {"id": "why", "selected": [], "custom": "it is calm"}]);
    assert_eq!(answers["answers"], expected);
}

#[test]
fn without_a_terminal_a_question_is_refused_and_the_turn_goes_on() {
    let user = User::new();
    let run = user.task(&[], [ask(), call("ask_user_question", json!({"questions": []})), say("ok")]).ok();
    assert_has(&run.results()[0], &["Error", "no terminal"]);
    assert_has(&run.results()[1], &["Error", "at least one"]);
}

#[test]
fn plan_mode_is_read_only_whatever_the_permission_and_outlasts_the_run() {
    let user = User::new();
    let escalated = json!({"command": "touch made", "sandbox_permissions": "danger-full-access", "justification": "j"});
    let write = call("write", json!({"file_path": "made", "content": "x"}));
    let script = [bash("touch made"), write, call("bash", escalated), propose(), say("the plan")];
    let run = user.task(&["--plan", "--permission", "danger-full-access"], script).ok();
    assert_has(&run.model.requests()[0].body, &["Plan mode is on"]);
    assert_has(&run.results()[3], &["nobody can be asked"]);
    assert_has(&user.task(&["--continue"], [bash("touch made"), say("ok")]).ok().err, &["in plan mode"]);
    assert!(!user.ws.join("made").exists());

    assert_eq!(enter(&user, &["--continue"], "/plan off", []).ok().out, "Plan mode is off.\n");
    let run = user.task(&["--continue"], [bash("touch made"), propose(), say("ok")]).ok();
    assert!(user.ws.join("made").exists());
    assert_has(run.results().last().unwrap(), &["not in plan mode"]);
}

#[test]
fn only_an_approved_plan_lifts_the_confinement() {
    for (typed, is_approved) in [("1\n", true), ("2\n", false), ("approve, but later\n", false)] {
        let user = User::new();
        let mut terminal = on_terminal(&user, &["--plan"], [propose(), bash("touch made"), say("ok")]);
        terminal.wait_for("A number, or your own words: ");
        terminal.press(typed);
        assert_has(&terminal.finish().ok().err, &["# Make a file"]);
        assert_eq!(user.ws.join("made").exists(), is_approved, "{typed}");
    }
}

#[test]
fn the_permission_command_shows_and_changes_a_sessions_preset() {
    let user = User::new();
    assert_has(&enter(&user, &[], "/permission", []).ok().out, &["Permission: workspace-write"]);
    assert_has(&enter(&user, &["--continue"], "/permission lax", []).exits(1).err, &["read-only"]);
    enter(&user, &["--continue"], "/permission read-only", []).ok();
    user.task(&["--continue"], [bash("touch made"), say("ok")]).ok();
    assert!(!user.ws.join("made").exists());
}
