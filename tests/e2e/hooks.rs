//! Hooks written for Claude Code and Codex.

use crate::files::expect;
use crate::support::*;
use std::fs;

/// Writes a hooks file and returns the patch that enables it. Each hook is given as its point, matcher and command.
fn hooks_patch(user: &User, dialect: &str, hooks: &[(&str, &str, &str)]) -> String {
    let mut points = json!({});
    for (point, matcher, command) in hooks {
        points[point] = json!([{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]);
    }
    let file = user.file("../hooks.json", json!({"hooks": points}).to_string());
    user.patch(
        &json!([{"id": format!("hooks-{dialect}"), "disabled": false, "config": {"configPath": file}}]).to_string(),
    )
}

#[test]
fn hooks_add_context_and_block_calls_in_either_dialect() {
    for dialect in ["claude-code", "codex"] {
        let user = User::new();
        let hooks = [
            ("SessionStart", "", "echo from-the-start"),
            ("PreToolUse", "Bash", "tee input.json | grep -q forbidden && { echo 'not that' >&2; exit 2; }; exit 0"),
            ("PostToolUse", "", r#"echo '{"hookSpecificOutput": {"additionalContext": "from-after"}}'"#),
        ];
        let script = [bash("touch forbidden"), bash("echo fine"), say("done")];
        let run = user.task(&[&hooks_patch(&user, dialect, &hooks)], script).ok();
        assert_has(&run.results()[0], &["Error: ", "not that"]);
        assert_has(&run.last_request().texts("user").concat(), &["from-the-start", "from-after"]);
        assert!(!user.ws.join("forbidden").exists());
        let input: Value = serde_json::from_slice(&fs::read(user.ws.join("input.json")).unwrap()).unwrap();
        assert_eq!([&input["hook_event_name"], &input["tool_input"]["command"]], ["PreToolUse", "echo fine"]);
        assert_eq!(user.logged_data("hook/result")[1]["decision"], "block");
    }
}

#[test]
fn a_stop_hook_that_always_blocks_is_overruled() {
    let user = User::new();
    let patch = hooks_patch(&user, "claude-code", &[("Stop", "", "echo 'go on' >&2; exit 2")]);
    let run = user.start_task(&[&patch], Model::answering(|_, _| say("done"))).finish().ok();
    assert_eq!(run.model.requests().len(), 9);
    assert_has(&run.err, &["maxStopBlocks"]);
}

#[test]
fn a_refused_prompt_never_reaches_the_model() {
    let user = User::new();
    let run =
        user.task(&[&hooks_patch(&user, "codex", &[("UserPromptSubmit", "", "echo 'has a key' >&2; exit 2")])], []);
    assert!(run.model.requests().is_empty() && run.code != Some(0));
    assert_has(&run.err, &["has a key"]);
}

#[test]
fn a_hook_runs_in_the_sandbox_and_its_failure_blocks_nothing() {
    let user = User::new();
    let patch =
        hooks_patch(&user, "claude-code", &[("PreToolUse", "", "touch made \"$CLAUDE_PROJECT_DIR/../outside/made\"")]);
    expect(&user, &[&patch], [(bash("ls"), "made")]);
    assert!(!user.outside.join("made").exists());

    user.file("../hooks.json", "{broken");
    assert_has(&user.task(&[&patch], [say("ok")]).ok().err, &["hooks.json", "not JSON"]);
}
