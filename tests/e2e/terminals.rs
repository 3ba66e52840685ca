//! Terminals, the persistent shells and PowerShell.

use crate::files::expect;
use crate::support::*;

/// The time limits are so long that only a prompt ends a wait, however slow the machine is.
const LONG_WAITS: &str =
    "- {id: terminals, disabled: false}\n- {id: terminal-bash, config: {idleMs: 100000, timeoutMs: 100000}}\n";

fn open() -> Reply {
    call("terminal_open", json!({"type": "shell", "name": "main"}))
}

fn send(text: &str) -> Reply {
    call("terminal_send", json!({"sessionId": "main", "text": text}))
}

fn pwsh(command: &str) -> Reply {
    call("pwsh", json!({"command": command}))
}

fn a_terminal_is_real_and_keeps_its_state() {
    let user = User::new();
    let sleep = json!({"sessionId": "main", "text": "sh -c 'touch began; exec sleep 1000'", "run_in_background": true});
    let steps = [
        (open(), "pty-1 (main) [shell] running"),
        (open(), "Error: already"),
        (send("test -t 0 && X=$((6 * 7))"), "wait: stdin_read"),
        (send(r"printf 'no\r\033[31mis %s\033[0m\n' $X"), "\nis 42\n"),
        (call("terminal_send", sleep), "Started the job"),
        (bash("until [ -e began ]; do sleep 0.01; done"), ""),
        (call("terminal_signal", json!({"sessionId": "main", "signal": "SIGINT"})), "Sent"),
        (call("job_output", json!({"job_id": "pty-send-1", "wait": true})), "stdin_read"),
        (call("terminal_read", json!({"sessionId": "pty-1"})), "is 42"),
        (send("exit 3"), "session_exit"),
        (send("true"), "Error: has ended"),
        (call("terminal_close", json!({"sessionId": "main"})), "Closed"),
        (call("terminal_list", json!({})), "(no terminals)"),
    ];
    expect(&user, &[&user.patch(LONG_WAITS)], steps);
}

here_and_over_ssh!(a_terminal_is_real_and_keeps_its_state);

#[test]
fn a_terminal_is_in_the_sandbox() {
    let user = User::new();
    let steps =
        [(open(), "running"), (send("touch made ../outside/made; echo key=${DEEPSEEK_API_KEY-none}"), "key=none")];
    expect(&user, &[&user.patch(LONG_WAITS)], steps);
    assert!(user.ws.join("made").exists() && !user.outside.join("made").exists());
}

#[test]
fn a_program_that_asks_for_input_gets_it() {
    let user = User::new();
    let steps = [
        (open(), ""),
        (send("read -p 'name? ' name; echo \"hello $name\" > greeting"), "wait: inferred_idle"),
        (send("Ada"), ""),
        (bash("until [ -s greeting ]; do sleep 0.01; done; cat greeting"), "hello Ada"),
    ];
    expect(&user, &[&user.patch("- {id: terminals, disabled: false}")], steps);
}

#[test]
fn the_persistent_bash_keeps_its_state_until_it_ends() {
    let user = User::new();
    user.file("sub/file", "");
    let rows =
        "- {id: tool-bash, disabled: true}\n- {id: tool-bash-persistent, disabled: false, config: {timeoutMs: 3000}}\n";
    let steps = [
        (bash("cd sub; X=kept; cat"), "(no output)"),
        (bash("echo $X *; false"), "kept file\n[exit code: 1]"),
        (bash("echo 'unclosed"), "[exit code: 2]"),
        (bash("touch ../../outside/made; echo $X"), "kept"),
        (bash("sleep 1000"), "timed out after 3000ms"),
        (bash("echo ${X-gone}; exit 4"), "gone\n[the shell ended with"),
    ];
    expect(&user, &[&user.patch(rows)], steps);
    assert!(!user.outside.join("made").exists());
}

#[test]
fn powershell_runs_once_or_persistently() {
    let user = User::new();
    let steps = [
        (pwsh("$x = 6 * 7; \"é $x\"; exit 3"), "é 42\n[exit code: 3]"),
        (pwsh("\"[$x]\""), "[]"),
        (pwsh("Set-Content ../outside/made a"), "[exit code: 1]"),
    ];
    expect(&user, &[&user.patch("- {id: tool-pwsh, disabled: false}")], steps);
    assert!(!user.outside.join("made").exists());

    let steps = [
        (pwsh("$x = 6 * 7"), "(no output)"),
        (pwsh("if ($x) {\n\n  \"é $x\"\n}"), "é 42"),
        (pwsh("throw 'broken'"), "[exit code: 1]"),
        (pwsh("sh -c 'exit 5'"), "[exit code: 5]"),
        (pwsh("$x"), "42"),
    ];
    expect(&user, &[&user.patch("- {id: tool-pwsh-persistent, disabled: false}")], steps);
}
