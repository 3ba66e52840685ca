//! A headless run as a user sees it: its streams, signals and exit codes.

use crate::support::*;
use rustix::process::Signal;
use std::io::{Read, Write};
use std::process::Stdio;

#[test]
fn stdout_carries_only_the_answer() {
    let run = User::new().dsh(&["--profile", "headless", "say", "hello"], [bash("echo noise"), say("hello")]).ok();
    assert_eq!((&*run.out, &*run.err), ("hello\n", ""));
    assert_eq!(run.last_request().texts("user").pop().unwrap(), "say hello");
}

#[test]
fn the_task_comes_from_stdin_only_when_it_is_a_dash_or_absent() {
    for (arguments, task) in [(&[][..], "piped\ntask"), (&["-"], "piped\ntask"), (&["typed"], "typed")] {
        let (user, model) = (User::new(), Model::new([say("ok")]));
        let mut running =
            Running::new(user.command(&model, &[&HEADLESS, arguments].concat()).stdin(Stdio::piped()), model);
        let mut stdin = running.child.stdin.take();
        stdin.as_mut().unwrap().write_all("\u{feff}piped\r\ntask\r\n".as_bytes()).unwrap();
        stdin.take_if(|_| task != "typed");
        assert_eq!(running.finish().ok().last_request().texts("user").pop().unwrap(), task);
    }
}

#[test]
fn usage_errors_exit_2_before_any_request() {
    for (arguments, message) in [
        (&["--profile", "headless"][..], "there is no task"),
        (&["--profile", "headless", " "], "there is no task"),
        (&["--profile", "headless", "--modle", "m", "task"], "--modle"),
        (&["run"], "there is no task"),
    ] {
        let run = User::new().dsh(arguments, []).exits(2);
        assert_has(&run.err, &[message]);
        assert_eq!((&*run.out, run.model.requests().len()), ("", 0));
    }
}

#[test]
fn help_comes_from_the_app_once_a_profile_is_named() {
    let user = User::new();
    assert_has(&user.dsh(&["--help"], []).ok().out, &["--dump-config"]);
    assert_has(&user.dsh(&["--profile", "headless", "--help"], []).ok().out, &["--base-url"]);
}

#[test]
fn a_failed_turn_exits_1_and_still_prints_the_last_words() {
    let commentary = delta(json!({"content": "Looking."}));
    let first = Reply::raw([commentary.as_bytes(), &bash("true").parts[0]].concat());
    let run = User::new().task(&[], [first, bash("true"), failure(400, "bad \u{1b}[2J request")]).exits(1);
    assert_eq!(run.out, "Looking.\n");
    assert_has(&run.err, &["dsh: INVALID_REQUEST: ", "bad \\u{1b}[2J request"]);
}

#[test]
fn a_reply_cut_at_the_token_limit_runs_no_call() {
    let user = User::new();
    let cut = String::from_utf8(bash("touch ran").parts.remove(0))
        .unwrap()
        .replace(r#""finish_reason":"tool_calls""#, r#""finish_reason":"length""#);
    let run = user.start_task(&[], Model::answering(move |_, _| Reply::raw(cut.clone()))).finish().exits(1);
    assert_has(&run.err, &["token limit"]);
    assert!(!user.ws.join("ran").exists());
}

#[test]
fn a_signal_aborts_the_turn_keeps_its_words_and_sets_the_exit_code() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let user = User::new();
        let running =
            user.start_task(&[], Model::new([Reply::raw(delta(json!({"content": "half"}))).then(Then::Stall)]));
        wait_for("the chunk to be logged", || {
            !user.session_logs().is_empty() && !user.logged_data("assistant/chunk").is_empty()
        });
        running.signal(signal);
        assert_eq!(running.finish().exits(code).out, "half\n");
        assert_eq!(user.logged_data("assistant/message")[0]["interrupted"], true);
        assert_eq!(user.logged_data("turn/end")[0]["reason"], json!({"kind": "aborted", "reason": {"kind": "user"}}));
    }
}

#[test]
fn a_terminal_shows_progress_and_the_answer_once() {
    for stdout_too in [false, true] {
        let script =
            Model::new([bash("echo \u{1b}[2J"), call("read", json!({"file_path": "missing"})), say("All done.")]);
        let run = Terminal::start(&User::new(), script, &[&HEADLESS[..], &["go"]].concat(), stdout_too).finish().ok();
        assert_has(&run.err, &["• bash echo \\u{1b}[2J", "• read missing", "  Error: "]);
        assert_eq!(run.err.matches("All done.").count(), 1, "{}", run.err);
        assert_eq!(run.out, if stdout_too { "" } else { "All done.\n" });
    }
}

#[test]
fn logging_is_by_row() {
    let mut user = User::new();
    assert_has(&user.task(&["-v"], [say("ok")]).ok().err, &["DEBUG agent-loop: Active", "DEBUG tools: Active"]);
    let picked = user.set("DSH_LOG", "tools=debug").task(&[], [say("ok")]).ok().err;
    assert_has(&picked, &["DEBUG tools: Active"]);
    assert_lacks(&picked, "agent-loop");
}

#[test]
fn a_task_of_8_mib_arrives_whole() {
    let (user, model, task) = (User::new(), Model::new([say("ok")]), "x".repeat(8 << 20));
    let stdin = std::fs::File::open(user.file("task", &task)).unwrap();
    let run = Running::new(user.command(&model, &HEADLESS).stdin(stdin), model).finish().ok();
    assert!(run.last_request().texts("user").pop() == Some(task));
}

#[test]
fn signals_end_a_run_whose_output_nobody_reads() {
    let (user, model) = (User::new(), Model::new([say(&"long ".repeat(100_000))]));
    let (mut unread, pipe) = std::io::pipe().unwrap();
    let running = Running::new(user.command(&model, &[&HEADLESS[..], &["go"]].concat()).stdout(pipe), model);
    unread.read_exact(&mut [0]).unwrap();
    running.signal(Signal::TERM);
    running.signal(Signal::HUP);
    assert!(matches!(running.finish().code, Some(129 | 143)));
}

#[test]
fn under_nohup_a_hang_up_is_ignored() {
    let (user, model) =
        (User::new(), Model::new([bash("touch began; until [ -e go ]; do sleep 0.01; done"), say("ok")]));
    let arguments = [&[DSH], &HEADLESS[..], &["go"]].concat();
    let running = Running::new(&mut user.command_for("nohup".as_ref(), &model, &arguments), model);
    wait_for("the command", || user.ws.join("began").exists());
    running.signal(Signal::HUP);
    user.file("go", "");
    assert_eq!(running.finish().ok().out, "ok\n");
}

#[test]
fn flags_hold_whatever_config_a_patch_replaces() {
    let user = User::new();
    let patch = user
        .patch("- {id: sandbox-policy, config: {mode: workspace-write}}\n- {id: headless-runner, config: {task: go}}");
    let outside = user.outside.to_str().unwrap();
    let run = user
        .task(&[&patch, "--model=m", "--add-dir", outside, "--allow-net"], [bash("touch ../outside/a"), say("ok")])
        .ok();
    assert!(user.outside.join("a").exists() && run.last_request().json()["model"] == "m");
    assert_has(&run.last_request().texts("user")[0], &["can use the network"]);
    let write = call("write", json!({"file_path": "b", "content": ""}));
    assert_has(
        &user.task(&[&patch, "--permission=read-only"], [write, say("ok")]).ok().err,
        &["--permission workspace-write"],
    );
    assert!(!user.ws.join("b").exists());
}
