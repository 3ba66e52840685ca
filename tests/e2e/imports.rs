//! Sessions in the later formats of deepseek-harness.

use crate::support::*;
use std::fs;
use std::path::PathBuf;

/// One turn with a call, whose prompt is then summarised together with the system message before it.
fn store(user: &User, version: u32) -> PathBuf {
    let text = |words: &str| json!([{"type": "text", "text": words}]);
    let message = |role: &str, source: Value, content: Value| json!({"id": role, "role": role, "source": source, "content": content});
    let in_step = |message: Value| json!({"turn": 1, "step": 1, "message": message});
    let (route, at) = (json!({"provider": "deepseek-official", "model": "old-model"}), json!({"turn": 1, "step": 1}));
    let call = json!([{"type": "tool-call", "id": "c", "name": "bash", "arguments": "{}"}, text("old answer")[0]]);
    let mut reply = in_step(message("assistant", json!({"kind": "model", "provider": "p", "model": "m"}), call));
    reply["stream"] = json!([]);
    let mut result = message("tool", json!({"kind": "tool", "callId": "c"}), text("old output"));
    result["toolCallId"] = "c".into();
    let (shown, hidden) = (json!({"surfaceOp": "append"}), json!({}));
    let replacing = json!({"surfaceOp": {"op": "replace", "startSeq": 2, "endSeq": 3}, "sourceEventSeqs": [2, 3]});
    let events = [
        ("turn/start", json!({"turn": 1}), &hidden),
        ("step/start", at.clone(), &hidden),
        ("system/message", in_step(message("system", json!({"kind": "system-prompt"}), text("old prompt"))), &shown),
        ("user/message", message("user", json!({"kind": "user"}), text("old task")), &shown),
        ("request/header", json!({"header": {"config": route}, "reason": "initial"}), &hidden),
        ("assistant/message", reply, &shown),
        ("tool/call", json!({"turn": 1, "step": 1, "callId": "c", "name": "bash", "arguments": "{}"}), &hidden),
        ("job/registered", json!({"jobId": "j"}), &hidden),
        ("tool/result", in_step(result), &shown),
        ("step/end", at, &hidden),
        ("user/message", message("user", json!({"kind": "compact"}), text("old summary")), &replacing),
        ("turn/end", json!({"turn": 1, "reason": {"kind": "completed"}}), &hidden),
    ];
    let header = json!({"type": "session", "version": version, "id": "theirs", "createdAt": 1, "cwd": user.ws,
        "isSeeded": false, "delegationDepth": 0});
    let lines = events.into_iter().enumerate().map(|(seq, (kind, data, envelope))| {
        let mut line = envelope.clone();
        (line["type"], line["seq"], line["time"], line["data"]) = (kind.into(), seq.into(), 1.into(), data);
        format!("{line}\n")
    });
    let project = user.ws.to_str().unwrap().replace('/', "-");
    let path = user.home.join(format!("sessions/-{project}--/theirs/session.v{version}.jsonl"));
    user.file(path, format!("{header}\n{}{{\"torn", lines.collect::<String>()))
}

#[test]
fn a_session_is_listed_shown_and_resumed_and_its_file_is_left_alone() {
    let user = User::new();
    let (path, sessions) = (store(&user, 4), |words: &[&str]| user.dsh(&[&["sessions"], words].concat(), []));
    let stored = fs::read(&path).unwrap();
    assert_has(&sessions(&["search", "old output"]).ok().out, &["theirs"]);
    assert_has(&sessions(&["show", "theirs"]).ok().out, &["old task", "old output", "old answer"]);
    assert_has(&sessions(&["rm", "theirs"]).exits(1).err, &["belongs to deepseek-harness"]);

    let run = user.task(&["--resume", "theirs"], [say("new answer")]).ok();
    let request = run.last_request();
    request.assert_paired();
    assert_has(&request.body, &["old-model", "old summary", "old answer", "old output"]);
    ["old task", "old prompt"].into_iter().for_each(|gone| assert_lacks(&request.body, gone));
    assert_has(&sessions(&["show", "theirs"]).ok().out, &["old task", "new answer"]);
    sessions(&["rm", "theirs"]).ok();
    assert_eq!(fs::read(path).unwrap(), stored);
}

#[test]
fn a_later_format_is_named() {
    let user = User::new();
    store(&user, 97);
    assert_has(&user.dsh(&["sessions", "list"], []).err, &["theirs", "format 97"]);
    assert_has(&user.task(&["--resume", "theirs"], []).exits(1).err, &["format 97"]);
}
