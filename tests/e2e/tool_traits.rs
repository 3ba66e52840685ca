//! A tool that declares a trait is treated like the bundled tool that has it, whatever its name.

use crate::support::*;
use std::sync::Arc;

/// The flag that mounts the tools `declared`, which has `traits`, and `plain`, which has none.
fn tools_with(user: &User, traits: &[&str]) -> String {
    user.patch(&insert(&[row("agent/declared-traits", json!({"config": {"traits": traits}}))]))
}

fn call_of(tool: &str) -> Reply {
    call(tool, json!({}))
}

fn replay_only_session(user: &User, flags: &[&str]) -> Run {
    let [log] = &user.session_logs()[..] else { panic!("there is not exactly one log") };
    let id = log.parent().unwrap().file_name().unwrap().to_str().unwrap();
    user.dsh(&[&["sessions", "replay", id], flags].concat(), [])
}

#[test]
fn a_paged_tool_is_not_spilled() {
    let user = User::new();
    let cap = user.patch("- {id: spill-policy, config: {maxInlineBytes: 1000}}");
    let script = [call_of("declared"), call_of("plain"), say("ok")];
    let results = user.task(&[&tools_with(&user, &["paged"]), &cap], script).ok().results();
    assert!(results[0].ends_with(&"x".repeat(2000)), "{}", results[0]);
    assert_has(&results[1], &["Cut here"]);
}

#[test]
fn a_job_starts_only_if_some_tool_reads_jobs() {
    for (traits, expected) in [(&["reads-jobs"][..], "bash-1"), (&[], "leave out run_in_background")] {
        let user = User::new();
        let no_job_tools = user.patch("- {id: tool-jobs, disabled: true}");
        let script = [call("bash", json!({"command": "true", "run_in_background": true})), say("ok")];
        assert_has(&user.task(&[&tools_with(&user, traits), &no_job_tools], script).ok().results()[0], &[expected]);
    }
}

#[test]
fn the_disk_is_not_scanned_again_after_a_step_that_only_read_files() {
    let user = Arc::new(User::with_repository());
    let writer = user.clone();
    let model = Model::answering(move |count, _| match count {
        0 => {
            writer.file(".dsh/skills/late/SKILL.md", "---\nname: late\ndescription: added meanwhile\n---\nBody.\n");
            call_of("declared")
        }
        1 => calls(&[("glob", json!({"pattern": "*"})), ("read", json!({"file_path": "missing"}))]),
        2 => calls(&[("declared", json!({})), ("plain", json!({}))]),
        _ => say("ok"),
    });
    let run = user.start_task(&[&tools_with(&user, &["reads-files"])], model).finish().ok();
    let listed: Vec<_> = run.model.requests().iter().map(|request| request.body.contains("added meanwhile")).collect();
    assert_eq!(listed, [false, false, false, true]);
}

#[test]
fn a_replay_uses_the_recorded_result_of_a_tool_that_asks_the_user() {
    let user = User::new();
    let tools = tools_with(&user, &["asks-user"]);
    user.task(&[&tools], [call_of("declared"), call_of("declared"), call_of("plain"), say("ok")]).ok();
    assert_has(&replay_only_session(&user, &[&tools]).exits(1).out, &["step 3: the result of plain differs"]);
}

#[test]
fn a_replay_repeats_the_settings_that_an_answer_changed() {
    let user = User::new();
    let script = [call("exit_plan_mode", json!({"plan": "# Make a file"})), bash("touch made && ls"), say("ok")];
    let arguments = [&HEADLESS[..], &["--plan", "do the task"]].concat();
    let mut terminal = Terminal::start(&user, Model::new(script), &arguments, false);
    terminal.wait_for("A number, or your own words: ");
    terminal.press("1\n");
    assert_has(&terminal.finish().ok().results()[1], &["made"]);
    assert_eq!(replay_only_session(&user, &[]).ok().out, "No difference in 3 requests.\n");
}
