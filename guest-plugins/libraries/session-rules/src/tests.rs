use crate::verify;
use serde_json::{Value, json};

/// Spells a log in words: `T1` and `t1` start and end turn 1, `S2` and `s2` its step 2. `Ca` calls `a`, `Ra` answers it,
/// `Na` says that it never began, and `W` writes the todo list.
fn log(words: &str) -> String {
    let (mut turn, mut step) = (0, 0);
    let lines = words.split(' ').enumerate().map(|(seq, word)| {
        let (letter, name) = word.split_at(1);
        match letter {
            "T" | "t" => turn = name.parse().unwrap(),
            "S" | "s" => step = name.parse().unwrap(),
            _ => {}
        }
        let mut event = json!({"seq": seq, "time": 1, "data": {"turn": turn, "step": step}});
        let (event_type, fields) = match letter {
            "T" => ("turn/start", json!({})),
            "t" => ("turn/end", json!({"reason": {"kind": "completed"}})),
            "S" => ("step/start", json!({})),
            "s" => ("step/end", json!({})),
            "C" => ("tool/call", json!({"callId": name, "name": "bash", "arguments": "{}"})),
            "W" => ("todo/write", json!({"todos": []})),
            _ => {
                event["surfaceOp"] = "append".into();
                ("tool/result", result(name, if letter == "N" { "TOOL_NOT_STARTED" } else { "FAILED" }))
            }
        };
        event["type"] = event_type.into();
        event["data"].as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        format!("{event}\n")
    });
    lines.collect()
}

fn result(id: &str, code: &str) -> Value {
    let block = json!({"type": "tool-result", "toolCallId": id, "content": [], "isError": true});
    let message = json!({"id": "m", "role": "user", "content": [block], "source": {"kind": "tool", "callId": id}});
    json!({"message": message, "error": {"name": "Error", "code": code}})
}

fn found(lines: &str) -> Vec<String> {
    verify(lines).into_iter().map(|violation| format!("{} {}", violation.seq, violation.message)).collect()
}

#[test]
fn a_valid_log_has_no_violations() {
    for words in ["T1 S1 Ca Cb Rb Ra W s1 S2 Nc s2 t1 T2 t2", "T1 S1 Ca s1 t1", "T1 S1 Ca"] {
        assert_eq!(found(&log(words)), [""; 0], "{words}");
    }
}

#[test]
fn each_fault_is_reported_once_with_its_seq() {
    for (words, fault) in [
        ("T2 S1 s1 t2 T3", "0 turn/start: turn 1 is due, not turn 2"),
        ("T1 T2 t2", "1 turn/start: the turn before it has not ended"),
        ("T1 t2", "1 turn/end: it names turn 2, but turn 1 is open"),
        ("T1 S1 t1 T2 S1", "2 turn/end: a step is still open"),
        ("T1 S1 s1 S3 s3", "3 step/start: step 2 is due, not step 3"),
        ("T1 S1 S2 s2", "2 step/start: the step before it has not ended"),
        ("T1 S1 s2", "2 step/end: it names step 2, but step 1 is open"),
        ("T1 Ca", "1 tool/call: no step is open"),
        ("T1 S1 Ca Ra Ra", "4 tool/result: this step has no unanswered call a"),
        ("T1 S1 Ca s1 S2 Ra", "5 tool/result: this step has no unanswered call a"),
        ("T1 t1 W", "2 todo/write: no turn is open"),
    ] {
        assert_eq!(found(&log(words)), [fault], "{words}");
    }
}

#[test]
fn shapes_the_history_and_seqs_are_checked_too() {
    let sound = log("T1 S1 Ca Ra s1 t1");
    for (from, to, fault) in [
        (r#""id":"m""#, r#""id":"""#, "3 tool/result: its message has no id"),
        (r#""append""#, r#"{"op":"replace","start":1,"end":1}"#, "3 tool/result: it replaces event 1, which is not on"),
        (r#""seq":4"#, r#""seq":5"#, "4 it has seq 5"),
        (r#""seq":4"#, "seq", "4 not an event"),
    ] {
        let found = found(&sound.replace(from, to));
        assert!(found.len() == 1 && found[0].starts_with(fault), "{found:?}");
    }
}
