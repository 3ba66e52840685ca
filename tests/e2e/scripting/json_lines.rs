use super::*;
use rustix::process::Signal;

#[test]
fn every_event_is_printed_in_order_and_then_the_result() {
    let user = User::new();
    let words = ["a", "b", "c", "d"].map(|word| delta(json!({"content": word}))).concat();
    let run = user.task(&["--json"], [bash("true"), Reply::raw(words + &ending("stop"))]).ok();
    let (events, result) = events_and_result(&run);
    let usage = json!({"inputTokens": 200, "outputTokens": 20, "cacheReadTokens": 0, "cacheWriteTokens": 0, "totalTokens": 220,
        "costUsd": result["usage"]["costUsd"].as_f64().unwrap()});
    let id = &events[0]["sessionId"];
    let expected = json!({"type": "result", "sessionId": id, "reason": "completed", "text": "abcd", "usage": usage,
        "steps": 2, "denials": [], "exitCode": 0});
    assert_eq!(result, expected);
    assert!(events.iter().zip(0..).all(|(event, seq)| event["seq"] == seq && event["sessionId"] == *id));
    assert_eq!(events.last().unwrap()["seq"], user.logged().last().unwrap()["seq"]);
    assert_eq!(run.err, "");
}

#[test]
fn every_kind_of_failure_ends_with_a_result() {
    let user = User::new();
    let (typo, no_tools) = (user.patch("- {id: toolz, disabled: true}"), user.patch("- {id: tools, disabled: true}"));
    for (flags, exit_code, code, cause) in [
        (&["--patch="][..], 2, "USAGE", "--patch"),
        (&["--modle"], 2, "USAGE", "--modle"),
        (&["--cwd", "gone"], 1, "LAUNCHER", "gone"),
        (&[&typo], 1, "LAUNCHER", "toolz"),
        (&[&no_tools], 1, "LAUNCHER", "is disabled"),
        (&["--resume", "none"], 1, "SESSION_NOT_FOUND", "none"),
        (&[], 1, "INVALID_REQUEST", "refused"),
    ] {
        let run = user.task(&[flags, &["--json"]].concat(), [failure(400, "refused")]).exits(exit_code);
        let result = result(&run);
        assert_eq!([&result["reason"], &result["error"]["code"], &result["text"]], ["error", code, ""], "{flags:?}");
        assert_eq!((result["sessionId"].is_string(), &result["denials"]), (flags.is_empty(), &json!([])));
        assert_has(result["error"]["message"].as_str().unwrap(), &[cause]);
        assert_has(&run.err, &[cause]);
    }
}

#[test]
fn events_stream_and_a_signal_ends_them_with_a_result() {
    let user = User::new();
    let running = user.start_task(&["--json"], Model::new([stalled_reply()]));
    wait_for("the first words", || running.out.so_far().contains("half"));
    running.signal(Signal::TERM);
    let (events, result) = events_and_result(&running.finish().exits(143));
    assert_eq!([&result["reason"], &result["text"], &events.last().unwrap()["type"]], ["aborted", "half", "turn/end"]);
}

#[test]
fn denials_list_what_was_refused_and_nothing_else() {
    let escalated = json!({"command": "true", "sandbox_permissions": "danger-full-access", "justification": "why"});
    let script = [
        call("write", json!({"file_path": "../outside/a", "content": ""})),
        bash("touch ../outside/b"),
        call("bash", escalated),
        bash("echo '[sandbox: file access denied]'"),
        call("read", json!({"file_path": "missing"})),
        say("ok"),
    ];
    let result = result(&User::new().task(&["--json"], script).ok());
    let denials = result["denials"].as_array().unwrap();
    let expected = json!([["write", "FS_SANDBOX_DENIED"], ["bash", "SANDBOX_DENIED"], ["bash", "ESCALATION_REFUSED"]]);
    assert_eq!(Value::from_iter(denials.iter().map(|denial| json!([denial["tool"], denial["code"]]))), expected);
    assert_eq!((&result["reason"], &denials[0]["sessionId"]), (&json!("completed"), &result["sessionId"]));
}
