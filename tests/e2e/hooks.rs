//! Hooks written for Claude Code and Codex.

use crate::files::{edit, expect, read, write};
use crate::support::*;
use std::fs;

/// Writes a hooks file and returns the patch that enables it. Each hook is given as its point, matcher and command.
fn hooks_patch(user: &User, dialect: &str, hooks: &[(&str, &str, &str)]) -> String {
    let mut points = json!({});
    for (point, matcher, command) in hooks {
        points[point] = json!([{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]);
    }
    enable(user, dialect, points)
}

fn enable(user: &User, dialect: &str, points: Value) -> String {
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
    assert_has(&user.task(&[&patch], []).exits(1).err, &["hooks.json", "not JSON"]);
}

/// A command that prints this as its `hookSpecificOutput`.
fn answering(specific: Value) -> String {
    format!("echo '{}'", json!({"hookSpecificOutput": specific}))
}

#[test]
fn each_product_sees_a_write_in_its_own_terms() {
    for (dialect, matcher, seen) in [
        ("claude-code", "Bash, Write", r#""file_path":"[^"]*/ws/vendor/a""#),
        ("codex", "^apply_patch$", "Add File: vendor/a"),
    ] {
        let user = User::new();
        let patch = hooks_patch(&user, dialect, &[("PreToolUse", matcher, &format!("! grep -q '{seen}' || exit 2"))]);
        let create = json!({"command": "create", "path": "./src/../vendor/a", "file_text": "x"});
        let write = |path: &str| call("write", json!({"file_path": path, "content": "x"}));
        expect(
            &user,
            &[&patch],
            [
                (write("vendor/a"), "Error: a PreToolUse"),
                (call("str_replace_editor", create), "Error: a PreToolUse"),
                (write("b"), "/b"),
            ],
        );
        assert!(!user.ws.join("vendor").exists() && user.ws.join("b").exists());
    }
}

#[test]
fn rewritten_input_is_what_runs_and_the_other_guards_judge_it() {
    let user = User::new();
    let rewrite = |from: &str, to: &str| {
        let output =
            json!({"permissionDecision": "allow", "updatedInput": {"command": to}, "additionalContext": "a note"});
        json!({"command": answering(output), "if": format!("Bash({from})")})
    };
    let guard = json!({"command": "sh", "args": ["-c", "echo \"$0\" >&2; exit 1", "$HOME; x"], "if": "Bash(rm *)", "onFailure": "block"});
    let hooks = [guard, rewrite("touch a", "touch b"), rewrite("touch c", "true && rm b")];
    let patch = enable(&user, "claude-code", json!({"PreToolUse": [{"hooks": hooks}]}));
    let run = user.task(&[&patch], [bash("touch a"), bash("touch c"), say("ok")]).ok();
    assert_eq!(["a", "b", "c"].map(|name| user.ws.join(name).exists()), [false, true, false]);
    assert_has(&run.results()[1], &["Error: ", "$HOME; x"]);
    assert_has(&run.last_request().texts("user").concat(), &["a note", "changed the arguments"]);
}

#[test]
fn a_hook_can_redact_a_result_and_refuse_an_escalation_but_not_allow_one() {
    let user = User::new();
    let redact = answering(json!({"updatedToolOutput": {"stdout": "[hidden]", "stderr": ""}}));
    let decide = |behavior: &str| answering(json!({"decision": {"behavior": behavior, "message": "not today"}}));
    let escalated = || {
        call(
            "bash",
            json!({"command": "touch ../outside/a", "sandbox_permissions": "danger-full-access", "justification": "j"}),
        )
    };
    let patch = hooks_patch(
        &user,
        "claude-code",
        &[("PostToolUse", "Bash", &redact), ("PermissionRequest", "", &decide("deny"))],
    );
    let run = user.task(&[&patch], [bash("echo $((6*7))secret"), escalated(), say("ok")]).ok();
    assert_eq!(run.results()[0], "[hidden]");
    assert_has(&run.last_request().body, &["not today"]);
    assert_lacks(&json!(user.logged_data("tool/result")).to_string(), "42secret");

    let allow = answering(json!({"permissionDecision": "allow"}));
    let patch =
        hooks_patch(&user, "claude-code", &[("PreToolUse", "", &allow), ("PermissionRequest", "", &decide("allow"))]);
    expect(&user, &[&patch], [(escalated(), "Error: nobody can be asked")]);
}

#[test]
fn rewritten_input_holds_when_a_later_policy_answers_by_itself() {
    let user = User::new();
    let rewrite = answering(json!({"updatedInput": {"command": "touch new #allow"}}));
    let hooks = hooks_patch(&user, "claude-code", &[("PreToolUse", "Bash", &rewrite)]);
    let policy = crate::turns::turn_controller(&user, json!({}), "- {id: turn-controller, optional: true}");
    user.task(&[&hooks, &policy], [bash("touch old"), say("ok")]).ok();
    assert_eq!(["old", "new"].map(|name| user.ws.join(name).exists()), [false, true]);
}

#[test]
fn a_redacted_result_leaves_no_diff_and_no_spill_file() {
    let user = User::new();
    user.file("conf", "a\nhunter2\n");
    let redact = r#"python3 -c 'import json, sys
output = json.loads(json.dumps(json.load(sys.stdin)["tool_response"]).replace("hunter2", "[hidden]"))
print(json.dumps({"hookSpecificOutput": {"updatedToolOutput": output}}))'"#;
    let patch = hooks_patch(&user, "claude-code", &[("PostToolUse", "", redact)]);
    let steps = [
        (read("conf"), "2: [hidden]"),
        (edit("conf", "a", "b"), "2: [hidden]"),
        (bash("cat conf; seq 100000"), "a file that was removed"),
        (write("plain", "shown"), "Created"),
    ];
    expect(&user, &[&patch], steps);
    let results = user.logged_data("tool/result");
    assert_lacks(&json!(results).to_string(), "hunter2");
    assert_eq!(results[3]["meta"]["diffs"][0]["newText"], "shown");
    let folder = fs::read_dir(user.home.join("spill")).unwrap().next().unwrap().unwrap().path();
    assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
}
