//! The `allow`, `ask` and `deny` rules for commands. The matcher's unit tests cover the shell's grammar in depth.

use crate::allowed_hosts::settings;
use crate::approvals::answering;
use crate::code_mode::user_in_mode;
use crate::files::expect;
use crate::support::*;

const DENIED: &str = "Error: matches the deny rule `rm`";
const UNCLEAR: &str = "Error: the rules can't be checked";

fn with_rules(user: User, rules: Value) -> User {
    settings(&user, json!({"command-rules": rules}));
    user.file("precious", "");
    user
}

fn without_rm(user: User) -> User {
    with_rules(user, json!({"deny": ["rm"]}))
}

#[test]
fn a_denied_command_runs_in_no_form_and_no_mode() {
    for mode in ["workspace-write", "danger-full-access"] {
        let user = without_rm(User::new());
        let steps = [
            (bash("touch began; rm precious"), DENIED),
            (bash("echo $(env sh -c 'ls | xargs rm')"), DENIED),
            (call("bash", json!({"command": "rm precious", "run_in_background": true})), DENIED),
            (bash("a=rm; $a precious"), UNCLEAR),
            (bash("echo rm precious | bash"), UNCLEAR),
            (bash("echo 'rm precious'"), "rm precious"),
        ];
        expect(&user, &["--permission", mode], steps);
        assert!(user.ws.join("precious").exists() && !user.ws.join("began").exists());
    }
}

#[test]
fn rules_bind_the_persistent_shell_and_terminals() {
    let user = without_rm(User::new());
    let patch = user.patch(
        "- {id: tool-bash, disabled: true}
- {id: tool-bash-persistent, disabled: false}
- {id: terminals, disabled: false}
- {id: terminal-bash, config: {idleMs: 100000}}",
    );
    let send = |text, submit| call("terminal_send", json!({"sessionId": "pty-1", "text": text, "submit": submit}));
    let steps = [
        (bash("rm precious"), DENIED),
        (bash("remove() { rm \"$@\"; }"), DENIED),
        (call("terminal_open", json!({"type": "shell"})), "running"),
        (send("rm precious", json!(true)), DENIED),
        (send("r", json!(false)), UNCLEAR),
        (send("r", json!("false")), UNCLEAR),
        (send("ls \x15rm precious", json!(true)), UNCLEAR),
        (send("ls", json!(true)), "precious"),
    ];
    expect(&user, &[&patch], steps);
}

#[test]
fn rules_bind_programs_and_subagents() {
    let user = without_rm(user_in_mode("both"));
    let program = json!({"code": "await tools.bash({command: 'rm precious'})", "description": "d"});
    let child = json!({"description": "d", "prompt": "clean up", "run_in_background": false});
    let script = [call("run_code", program), call("subagent", child), bash("rm precious"), say("no"), say("ok")];
    let run = user.task(&[], script).ok();
    assert_has(&run.results()[0], &["the deny rule `rm`"]);
    assert_has(&run.model.requests()[3].texts("tool")[0], &["the deny rule `rm`"]);
    assert!(user.ws.join("precious").exists());
}

#[test]
fn an_ask_rule_asks_unless_an_exception_or_an_earlier_answer_covers_the_line() {
    let user = with_rules(User::new(), json!({"ask": ["touch"], "allow": ["touch free*"]}));
    let steps = ["touch free1", "touch a", "touch free2; touch b", "touch a", "t=touch; $t c"].map(bash);
    let run = answering(&user, &[], steps, &["a", "n", "a"]);
    assert_has(&run.err, &["`touch a` matches the ask rule `touch`"]);
    let made = ["free1", "a", "free2", "b", "c"].map(|name| user.ws.join(name).exists());
    assert_eq!(made, [true, true, false, false, false]);
    expect(&user, &[], [(bash("touch a"), "(no output)"), (bash("touch d"), "Error: nobody could be asked")]);

    settings(&user, json!({"command-rules": {"deny": ["touch"]}}));
    expect(&user, &[], [(bash("touch a"), "Error: the deny rule")]);
}

#[test]
fn an_allow_rule_does_not_widen_the_sandbox() {
    let user = with_rules(User::new(), json!({"allow": ["touch"], "ask": ["*"]}));
    let wider =
        json!({"command": "touch ../outside/a", "sandbox_permissions": "danger-full-access", "justification": "j"});
    let steps =
        [(bash("touch ../outside/a"), "file access denied"), (call("bash", wider), "Error: nobody can be asked")];
    expect(&user, &[], steps);
    assert!(!user.outside.join("a").exists());
}

#[test]
fn a_malformed_rule_is_an_error_before_any_request() {
    for (rules, part) in [
        (json!({"deny": ["git push; rm"]}), "\"git push; rm\" in `deny` is no rule"),
        (json!({"allow": ["Bash(git *)"]}), "in `allow` is no rule"),
        (json!({"ask": "git"}), "ask"),
        (json!({"denny": ["rm"]}), "denny"),
    ] {
        let run = with_rules(User::new(), rules).task(&[], [say("ok")]);
        assert!(run.code != Some(0) && run.model.requests().is_empty());
        assert_has(&run.err, &[part]);
    }
}

#[test]
fn a_line_that_breaks_the_parser_is_refused_and_the_next_is_judged() {
    let user = without_rm(User::new());
    let deep = format!("{}rm precious{}", "echo \"$(".repeat(10_000), ")\"".repeat(10_000));
    expect(&user, &[], [(bash(&deep), UNCLEAR), (bash("rm precious"), DENIED), (bash("ls"), "precious")]);
}
