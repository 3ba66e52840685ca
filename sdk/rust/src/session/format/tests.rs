use super::*;
use crate::Other;
use crate::llm::{Block, Chunk, Deltas, Source};
use crate::session::{AssistantChunk, Event, EventData, Position, SeqRange};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

/// Every kind of line, as it is written.
const SAMPLES: &str = include_str!("samples.jsonl");
const HEADER: &str = r#"{"type":"session","version":0,"id":"s","createdAt":1,"cwd":"/w","delegationDepth":0,"new":1}"#;

fn event(data: EventData) -> Event {
    Event { seq: 9, time: 1000, data, surface: None, sources: Vec::new(), extra: None }
}

fn deltas(deltas: Deltas) -> Event {
    event(EventData::AssistantChunk(AssistantChunk {
        at: Position { turn: 1, step: 1 },
        chunk: Chunk::TextDeltas(deltas),
    }))
}

fn other(kind: &str, data: &str) -> Event {
    event(EventData::Other(Other { kind: kind.into(), data: data.into() }))
}

fn sample(containing: &str) -> &'static str {
    SAMPLES.lines().find(|line| line.contains(containing)).unwrap()
}

#[test]
fn gaps_of_any_size_and_sign_are_written_as_they_were_read() {
    let data = r#"{"turn":1,"step":1,"index":0,"dt":[0,9,10,-1],"texts":["a","","é","\n","b"]}"#;
    let row = format!(r#"{{"type":"text-chunks","seq0":1,"time0":5,"data":{data}}}"#);
    assert_eq!(encode(&decode(&row).unwrap()).unwrap().trim_end(), row);
}

#[test]
fn samples_come_back_byte_for_byte() {
    for line in SAMPLES.split_inclusive('\n') {
        assert_eq!(encode(&decode(line).unwrap()).unwrap(), line);
    }
    assert_eq!(encode_header(&decode_header(HEADER).unwrap()).unwrap().trim_end(), HEADER);
}

#[test]
fn unknown_fields_leave_known_cases_typed() {
    let line = r#"{"type":"user/message","seq":0,"time":0,"data":{"id":"m","role":"user",
        "source":{"kind":"user","rpcId":"7"},"content":[{"type":"text","text":"a \ud83d \ud83d\ude00 \\ud83d"}]}}"#;
    let EventData::UserMessage(message) = decode(line).unwrap().data else { panic!("not a user message") };
    assert_eq!((message.source, message.extra.unwrap().as_str()), (Source::User, r#"{"source":{"rpcId":"7"}}"#));
    assert_eq!(message.content, [Block::Text("a \u{fffd} 😀 \\ud83d".into())]);
}

#[test]
fn json_from_plugins_stays_on_one_line() {
    let line = encode(&other("acme/note", "{\n  \"a\": 1\n}")).unwrap();
    assert_eq!(line, "{\"type\":\"acme/note\",\"seq\":9,\"time\":1000,\"data\":{\"a\":1},\"ignorable\":true}\n");
    assert!(!Line::parse(&line.replace(",\"ignorable\":true", "")).unwrap().is_supported());
}

#[test]
fn integers_are_written_as_json_has_them() {
    for number in [0, 7, 10, 100, 4_050, -1, -20, i64::MAX, i64::MIN] {
        let mut out = Writer::default();
        out.list([1, number], Writer::integer);
        assert_eq!(out.finish().unwrap(), format!("[1,{number}]"));
    }
}

#[test]
fn what_could_not_be_read_back_is_not_written() {
    let with_extra = |line, extra: &str| Event { extra: Some(extra.into()), ..decode(sample(line)).unwrap() };
    let cases = [
        (other("a/b", "{"), "not JSON"),
        (other("a/b", "1e999"), "out of range"),
        (other("a/b", "[-0]"), "negative zero"),
        (other("a/b", &("[".repeat(120) + &"]".repeat(120))), "nests deeper"),
        (other("turn/start", "{}"), "can't have this type"),
        (other("text-chunks", "{}"), "can't have this type"),
        (Event { time: 1 << 53, ..event(EventData::EndSeed) }, "too large"),
        (Event { sources: vec![SeqRange { first: 0, last: u64::MAX }], ..event(EventData::EndSeed) }, "earlier"),
        (deltas(Deltas { index: 0, text: "é".into(), ends: vec![1, 2] }), "does not cut"),
        (with_extra("turn/start", r#"{"turn":2}"#), "repeat no named field"),
        (with_extra("turn/start", "[]"), "must be JSON objects"),
        (with_extra("next-turn", r#"{"removedCount":"two"}"#), "data.removedCount must be a whole number"),
    ];
    for (event, why) in cases {
        let error = encode(&event).unwrap_err();
        assert!(error.is("INVALID_EVENT") && error.message.contains(why), "{error} lacks {why:?}");
    }
}

#[test]
fn errors_name_what_is_wrong_with_a_line() {
    let cases = [
        ("turn/start", r#""seq":90,"#, "", "must have `seq`"),
        ("turn/start", r#""seq""#, r#""new":1,"seq""#, "unknown field `new`"),
        ("turn/start", "turn/start", "request/header-delta", "no event may have this type"),
        ("acme/note", "true", "false", "`ignorable` must be true"),
        ("\"change\"", "change", "fallback", "data.reason must be one of `initial`"),
        ("next-turn", r#""hi""#, "1", "data.inserted[0].content[0].text must be a string"),
        ("tool/result", "[8]", "[]", "must not be empty"),
        ("replace", r#""end""#, r#""more":1,"end""#, "`surfaceOp` must be"),
        ("text-chunks", "[3,-1]", "[3]", "one entry fewer"),
        ("text-chunks", r#""dt""#, r#""more":1,"dt""#, "data.more has no place"),
    ];
    for (line, from, to, why) in cases {
        let error = decode(&sample(line).replace(from, to)).unwrap_err();
        assert!(error.message.contains(why), "{error} lacks {why:?}");
    }
    let code = |from, to| decode_header(&HEADER.replace(from, to)).unwrap_err().code;
    assert_eq!(code(r#""version":0,"id":"s""#, r#""version":1"#), "UNSUPPORTED_LOG");
    assert_eq!([code("new", "sandboxMode"), code(r#""s""#, r#""""#), code("delegation", "")], ["INVALID_HEADER"; 3]);
}

/// Collects the paths of all objects, and of all strings that may hold anything.
fn collect_paths(value: &Value, path: &str, objects: &mut Vec<String>, texts: &mut Vec<String>) {
    match value {
        Value::Object(fields) if !path.ends_with("adapterDefaults") => {
            objects.push(path.into());
            fields.iter().for_each(|(key, field)| collect_paths(field, &format!("{path}/{key}"), objects, texts));
        }
        Value::Array(items) => {
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| collect_paths(item, &format!("{path}/{index}"), objects, texts));
        }
        Value::String(_) if ["text", "id", "name", "arguments", "system"].iter().any(|key| path.ends_with(key)) => {
            texts.push(path.into());
        }
        _ => {}
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let floats = prop::num::f64::NORMAL.prop_map(Value::from);
    let leaf =
        prop_oneof![Just(Value::Null), any::<i32>().prop_map(Value::from), floats, any_text().prop_map(Value::from)];
    leaf.prop_recursive(2, 6, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            (any_text(), inner).prop_map(|(key, value)| json!({key: value})),
        ]
    })
}

fn any_text() -> impl Strategy<Value = String> {
    prop::collection::vec(any::<char>(), 0..6).prop_map(String::from_iter)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_and_unknown_fields_anywhere_survive(
        line in select(SAMPLES.lines().filter(|line| !line.contains("seq0")).collect::<Vec<_>>()),
        changes in prop::collection::vec((any::<Index>(), any_json(), any_text()), 1..4),
    ) {
        let mut line: Value = serde_json::from_str(line).unwrap();
        let (mut objects, mut texts) = (Vec::new(), Vec::new());
        collect_paths(&line["data"], "/data", &mut objects, &mut texts);
        for (number, (place, field, text)) in changes.into_iter().enumerate() {
            if !objects.is_empty() {
                line.pointer_mut(place.get::<String>(&objects)).unwrap()[format!("unknown{number}")] = field;
            }
            if !texts.is_empty() {
                *line.pointer_mut(place.get::<String>(&texts)).unwrap() = text.into();
            }
        }
        let event = decode(&line.to_string()).unwrap();
        let written = encode(&event).unwrap();
        prop_assert_eq!(written.matches('\n').count(), 1);
        prop_assert_eq!(serde_json::from_str::<Value>(&written).unwrap(), line);
    }

    #[test]
    fn a_run_is_the_same_packed_unpacked_or_cut(
        parts in prop::collection::vec((any_text(), 990..1010u64), 1..8),
        cut in any::<Index>(),
    ) {
        let singles: Vec<Event> =
            (9..).zip(&parts).map(|(seq, (text, time))| Event { seq, time: *time, ..deltas(Deltas::new(0, text)) }).collect();
        let mut run = DeltaRun::of(&singles[0]).unwrap();
        prop_assert!(singles[1..].iter().all(|next| run.absorb(&DeltaRun::of(next).unwrap())));
        let decode_all = |lines: &str| unpack(lines).unwrap().lines().map(|line| decode(line).unwrap()).collect::<Vec<_>>();

        let packed = run.encode(true).unwrap();
        prop_assert_eq!(packed.lines().count(), if parts.len() == 2 { 2 } else { 1 });
        prop_assert_eq!(&decode_all(&packed), &singles);
        let cut = cut.index(parts.len());
        prop_assert_eq!(decode_all(&encode(&run.starting_at(9 + cut as u64).into_event()).unwrap()), &singles[cut..]);
    }
}
