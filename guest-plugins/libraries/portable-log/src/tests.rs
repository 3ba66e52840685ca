use super::*;
use serde_json::{Value, json};

/// The event as JavaScript reads it from the file. It also checks that we read back the very line.
#[track_caller]
fn seen(event_type: &str, data: Value) -> Value {
    let line = json!({"type": event_type, "seq": 7, "time": 9, "data": data}).to_string();
    let stored = wrap(&format!("{line}\n"));
    assert_eq!(unwrap(stored.strip_suffix('\n').unwrap()), line);
    serde_json::from_str(&stored).unwrap()
}

fn user_message(source: Value, content: Value) -> Value {
    json!({"id": "m", "role": "user", "source": source, "content": content})
}

#[test]
fn a_line_that_needs_no_change_is_stored_as_it_is() {
    let lines = concat!(
        r#"{"type":"turn/start", "seq":0,"time":1,"data":{"turn":1}}"#,
        "\n",
        r#"{"type":"text-chunks","seq0":1,"time0":1,"data":{"turn":1,"step":1,"index":0,"dt":[],"texts":["a"]}}"#,
        "\n",
    );
    assert_eq!(wrap(lines), lines);
    assert!(lines.lines().all(|line| unwrap(line) == line));
}

#[test]
fn an_unknown_event_leaves_one_without_effect_at_its_seq() {
    let data = json!({"turn": 0, "point": "dsh", "handlerId": "acme/note", "decision": "pass", "durationMs": 0});
    for own in [json!({"type": {"a": "}\n\""}}), json!([1]), Value::Null] {
        assert_eq!(seen("acme/note", own), json!({"type": "hook/result", "seq": 7, "time": 9, "data": data}));
    }
}

#[test]
fn unknown_fields_are_hidden_at_any_depth_but_not_in_opaque_values() {
    let reply = |later: Value| {
        let with_later = |mut object: Value| {
            object.as_object_mut().unwrap().extend(later.as_object().unwrap().clone());
            object
        };
        let source = with_later(json!({"kind": "model", "provider": "p", "model": "m", "replayState": {"own": 1}}));
        let content = [with_later(json!({"type": "text", "text": "t"}))];
        let message = with_later(json!({"id": "m", "role": "assistant", "source": source, "content": content}));
        let usage = with_later(json!({"inputTokens": 1, "outputTokens": 2}));
        with_later(json!({"turn": 1, "step": 1, "message": message, "usage": usage}))
    };
    assert_eq!(seen("assistant/message", reply(json!({"costUsd": 0.1})))["data"], reply(json!({})));
}

#[test]
fn a_line_is_reduced_alike_however_its_envelope_is_spelled() {
    let expected = json!({"type": "turn/start", "seq": 7, "time": 9, "data": {"turn": 1}, "ignorable": true});
    for line in [
        r#"{"type":"turn/start","seq":7,"time":9,"data":{"turn":1,"own":"\ud800"},"ignorable":true}"#,
        r#"{"type":"turn\/start","seq":7,"time":9,"data": {"own":2,"turn":1} ,"ignorable":true}"#,
        r#" {"ignorable": true, "data": {"turn": 1, "own": 2}, "time": 9, "seq": 7, "type": "turn/start"}"#,
    ] {
        let stored = wrap(line);
        let reduced = stored.strip_prefix(&format!("{FIRST_KEY}{line},")).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&format!("{{{reduced}")).unwrap(), expected, "{line}");
    }
}

#[test]
fn unknown_cases_become_known_ones() {
    let plugin = json!({"kind": "plugin", "plugin": "acme"});
    let text = json!([{"type": "text", "text": "[audio]"}]);
    for source in [
        json!({"kind": "acme", "n": 1}),
        json!({"kind": "plugin", "plugin": "acme", "form": "new", "summary": "s"}),
        json!({"kind": "plugin", "plugin": "acme", "form": "notice", "compactionId": "c"}),
    ] {
        let whole = user_message(source, json!([{"type": "audio", "data": "AAAA"}]));
        assert_eq!(seen("user/message", whole)["data"], user_message(plugin.clone(), text.clone()));
    }
    let ended = |cause: &str| json!({"turn": 1, "reason": {"kind": "aborted", "reason": {"kind": cause}}});
    assert_eq!(seen("turn/end", ended("acme"))["data"], ended("legacy"));
}

#[test]
fn data_of_the_wrong_shape_is_still_stored_whole() {
    for data in [json!(1), json!({"message": "m", "usage": [], "header": 2, "reason": [3], "messages": [4]})] {
        for event_type in ["assistant/message", "request/header", "turn/end", "session/title-llm-request"] {
            seen(event_type, data.clone());
        }
    }
}

#[test]
fn a_cut_line_gives_the_whole_event_or_none() {
    let line = r#"{"type":"acme/note","seq":0,"time":1,"data":{"a":"}"},"ignorable":true}"#;
    let stored = wrap(line);
    for cut in (0..stored.len()).map(|length| &stored[..length]) {
        assert_eq!(unwrap(cut), if cut.len() < FIRST_KEY.len() + line.len() { cut } else { line });
    }
}
