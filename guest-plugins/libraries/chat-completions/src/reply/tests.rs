use super::*;
use dsh_llm_wire::testing::{self, outline};
use dsh_sdk::llm::{Chunk, Deltas};
use proptest::prelude::{ProptestConfig, prop, prop_assume, proptest};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

const DONE: &str = "data: [DONE]\n\n";

fn delta(delta: Value) -> String {
    format!("data: {}\n\n", json!({"choices": [{"delta": delta}]}))
}

fn text(text: &str) -> String {
    delta(json!({"content": text}))
}

fn finish(reason: &str) -> String {
    format!("data: {}\n\n", json!({"choices": [{"finish_reason": reason}]}))
}

fn decode<'a>(needs_done: bool, parts: impl IntoIterator<Item = &'a [u8]>) -> Vec<Chunk> {
    testing::decode(Events::new(needs_done, 0), parts)
}

#[track_caller]
fn check(body: impl AsRef<[u8]>, expected: &str) {
    let body = body.as_ref();
    let shown = String::from_utf8_lossy(body);
    assert_eq!(outline(&decode(true, [body])), expected, "whole: {shown}");
    assert_eq!(outline(&decode(true, body.chunks(1))), expected, "byte by byte: {shown}");
}

#[test]
fn every_style_of_event_framing_is_accepted() {
    let plain = text("é中") + &text("🙂") + DONE;
    let noise = ": hi\n\ndata:\n\ndata\n\n\n\nid: 1\nretry: 5\n\nevent: ping\ndata: ping\n\ndata: null\n\ndata: {}\n\n";
    for body in [
        plain.replace('\n', "\r\n"),
        plain.replace('\n', "\r"),
        plain.replace("data: ", "data:"),
        plain.replace("data: ", "event: message\ndata: "),
        plain.replace(":[", ":\r\ndata: ["),
        format!("\u{feff}{plain}"),
        format!("{noise}{plain}"),
        format!("{plain}data: junk\n\n{plain}"),
    ] {
        check(body, "é中🙂 stop");
    }
}

#[test]
fn null_and_empty_fields_are_absent() {
    let frames = [
        json!({"choices": null, "usage": null, "error": null, "object": null}),
        json!({"choices": [], "usage": {}, "error": {}}),
        json!({"choices": [null], "error": ""}),
        json!({"choices": [{"delta": null, "finish_reason": ""}]}),
        json!({"choices": [{"delta": {"content": null, "reasoning": "", "tool_calls": [null, {}, {"function": null}]}}]}),
    ];
    check(text("a") + &frames.map(|frame| format!("data: {frame}\n\n")).concat() + DONE, "a stop");
}

#[test]
fn a_character_may_span_deltas() {
    let frame = |bytes: &[u8]| [br#"data: {"choices":[{"delta":{"content":""#, bytes, b"\"}}]}\n\n"].concat();
    check([frame(br"a\ud83d"), frame(br"\ude42b"), DONE.into()].concat(), "a🙂b stop");
    check([frame(b"\xe4\xb8"), frame(b"\xad"), DONE.into()].concat(), "中 stop");
    check([frame(br"\ud83d"), frame(b"a\xffb"), DONE.into()].concat(), "\u{fffd}a\u{fffd}b stop");
}

#[test]
fn reasoning_comes_under_either_name_or_both() {
    for fields in [json!({"reasoning": "r"}), json!({"reasoning_content": "r", "reasoning": "r"})] {
        check(delta(fields) + &text("a") + DONE, "(r) a stop");
    }
    let chunks = decode(true, [(delta(json!({"reasoning": "r"})) + &text("a") + DONE).as_bytes()]);
    assert!(matches!(chunks.last(), Some(Chunk::Finish(finish)) if finish.replay_state.is_some()));
    check(delta(json!({"reasoning": "r"})) + &text("\n") + DONE, "EMPTY_RESPONSE");
}

#[test]
fn a_frame_that_only_begins_and_ends_like_the_last_is_read_in_full() {
    let both = delta(json!({"content": "b", "reasoning": "r"}));
    check(text("a") + &both + &text("c") + &text("\"") + &delta(json!({"content": null})) + DONE, "abc\" (r) stop");
}

#[test]
fn a_familiar_frame_counts_only_as_a_whole_event() {
    let (two_lines, unnamed) = (text("a").replace(":[", ":\ndata:["), text("b").replace(":[", ":\n["));
    for (body, expected) in [
        (text("a") + "event: ping\n" + &text("b") + &text("c"), "ac stop"),
        (text("a") + ": " + &text("b") + &text("c"), "ac stop"),
        (text("a") + "data: x\n" + &text("b"), "MALFORMED_RESPONSE"),
        (text("a").replace('\n', "\r") + &text("b") + "\n" + &text("c"), "abc stop"),
        (text("a") + &text("b|c").replace('|', "\n"), "MALFORMED_RESPONSE"),
        (two_lines + &unnamed, "MALFORMED_RESPONSE"),
        (text("a") + DONE + &text("b"), "a stop"),
    ] {
        check(body + DONE, expected);
    }
}

#[test]
fn each_way_to_end_gives_its_finish_reason_or_error() {
    let half_a_call = delta(json!({"tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{}"}}]}));
    let whole = json!({"choices": [{"message": {"content": "hi", "tool_calls": [{"function": {"name": "f", "arguments": {}}}]}}]});
    let cases = [
        (text("a") + &finish("length") + DONE, "a length"),
        (text("a") + &finish("content_filter") + DONE, "CONTENT_FILTER"),
        (half_a_call.clone() + &finish("tool_calls") + DONE, "a:f{} calls"),
        (half_a_call.clone(), "STREAM_CLOSED"),
        (half_a_call + &finish("tool_calls") + "data: [DO", "STREAM_CLOSED"),
        (": waiting\n\n".into(), "STREAM_CLOSED"),
        ("dat".into(), "STREAM_CLOSED"),
        (text("") + &finish("stop") + DONE, "EMPTY_RESPONSE"),
        (text(" \n") + &finish("stop") + DONE, "EMPTY_RESPONSE"),
        ("\n".into(), "EMPTY_RESPONSE"),
        (text("a") + "data: {\"choices\n\n" + DONE, "MALFORMED_RESPONSE"),
        ("<html>\n\n</html>".into(), "MALFORMED_RESPONSE"),
        (r#"{"status":"ok"}"#.into(), "MALFORMED_RESPONSE"),
        (format!("{whole:#}"), "hi #0:f{} stop"),
        (r#"{"error":{"code":401,"message":"who?"}}"#.into(), "AUTH"),
        (text("a") + "data: {\"error\":{\"code\":429}}\n\n" + DONE, "RATE_LIMIT"),
        (text("a") + "data: {\"choices\":[{\"error\":{\"code\":502}}]}\n\n" + DONE, "SERVER"),
        (text("a") + "data: {\"object\":\"error\",\"code\":400}\n\n" + DONE, "INVALID_REQUEST"),
        (text("a") + "event: error\ndata: oops\n\n", "SERVER"),
        (text("a") + "error: {\"code\":400,\"message\":\"exceeds the context size\"}\n\n", "CONTEXT_WINDOW_EXCEEDED"),
    ];
    cases.iter().for_each(|(body, expected)| check(body, expected));
}

#[test]
fn a_lenient_dialect_needs_a_finish_reason_but_no_done() {
    assert_eq!(outline(&decode(false, [(text("a") + &finish("stop")).as_bytes()])), "a stop");
    assert_eq!(outline(&decode(false, [text("a").as_bytes()])), "STREAM_CLOSED");
}

#[test]
fn an_endless_reply_is_refused() {
    let megabyte = "x".repeat(1 << 20);
    for part in [text(&megabyte), format!("data: {megabyte}\n"), megabyte] {
        assert_eq!(outline(&decode(true, std::iter::repeat(part.as_bytes()))), "MALFORMED_RESPONSE");
    }
}

#[test]
fn calls_are_told_apart_whatever_their_indexes_and_ids() {
    // Each delta is `index|id|name|arguments`.
    let cases: [(&[&str], &str); 17] = [
        (&["0|a|f|", "1|b|g|{", "0|||{}", "1|||}"], "a:f{} b:g{}"),
        (&["|a|f|{", "|||}", "|b|f|", "|||{}"], "a:f{} b:f{}"),
        (&["|a|f|{", "|b|g|{", "|a||}", "|b||}"], "a:f{} b:g{}"),
        (&["0||f|{", "1||f|{", "0|||}", "1|||}"], "#0:f{} #1:f{}"),
        (&["||f|{", "|||}", "||f|{}"], "#0:f{} #1:f{}"),
        (&["0|a|f|{", "0|||}", "0|b|f|{", "0|||}"], "a:f{} b:f{}"),
        (&["0|a|f|{bad", "0|b|f|{}"], "a:f{bad b:f{}"),
        (&["0|a|f|{", "1|a|f|{", "0|a||}", "1|a||}"], "a:f{} #1:f{}"),
        (&["0|a|f|{}", r#"0|a|f|{"x":1}"#, "0|a|g|"], r#"a:f{} #1:f{"x":1} #2:g"#),
        (&["0|a|f|", "0|||{}", "0|a|f|", r#"0|||{"x":1}"#], r#"a:f{} #1:f{"x":1}"#),
        (&[r#"0|a|f|{"x":"#, "0|a|f|{}", "0|a|f|}", "0|a|f|"], r#"a:f{"x":{}}"#),
        (&["0|a|f|{", "0|||}", "0|a|f|{}"], "a:f{}"),
        (&["0|a|f|{", "0|b||}", "0|c||"], "a:f{}"),
        (&["0|a|f|", "1|||{", "2|||}"], "a:f{}"),
        (&["0|a||", "0|||{", "0||f|}"], "a:f{}"),
        (&["0|a|re|", "0||ad|", "0|||{}"], "a:read{}"),
        (&["7|a|f|{", "|||}", "-1|b|f|"], "a:f{} b:f"),
    ];
    for (fragments, expected) in cases {
        let frames = fragments.iter().map(|fragment| {
            let [index, id, name, arguments] = fragment.split('|').collect::<Vec<_>>()[..] else {
                panic!("{fragment}")
            };
            let function = json!({"name": name, "arguments": arguments});
            delta(json!({"tool_calls": [{"index": index.parse::<i32>().ok(), "id": id, "function": function}]}))
        });
        check(frames.collect::<String>() + DONE, &format!("{expected} stop"));
    }
}

#[test]
fn runs_are_packed_and_the_last_usage_counts() {
    let usage = |prompt| {
        let usage = json!({"prompt_tokens": prompt, "completion_tokens": 2, "prompt_cache_hit_tokens": 4});
        format!("data: {}\n\n", json!({"usage": usage}))
    };
    let chunks = decode(true, [(text("a") + &usage(5) + &text("bc") + &usage(10) + DONE).as_bytes()]);
    let [_, Chunk::TextDeltas(run), _, Chunk::Usage(usage), _] = &chunks[..] else { panic!("{chunks:?}") };
    assert_eq!(*run, Deltas { index: 0, text: "abc".into(), ends: vec![1, 3] });
    assert_eq!((usage.input_tokens, usage.cache_read_tokens, usage.output_tokens), (6, Some(4), 2));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// No event is ever whole in a part of one byte, so that way takes no shortcut.
    #[test]
    fn a_whole_body_gives_the_reply_that_its_single_bytes_give(
        deltas in prop::collection::vec((0..4_usize, "(a|é|\"| |<think>|</think>){0,2}"), 1..12),
    ) {
        let fields = ["content", "refusal", "reasoning", "reasoning_content"];
        let body = deltas.iter().map(|(field, text)| delta(json!({fields[*field]: text}))).collect::<String>() + DONE;
        let (whole, single) = (decode(true, [body.as_bytes()]), decode(true, body.as_bytes().chunks(1)));
        assert_eq!((outline(&whole), whole.last()), (outline(&single), single.last()));
    }

    #[test]
    fn text_survives_any_split_and_a_truncated_stream_always_fails(
        deltas in prop::collection::vec("[a-c\"\\\\\r\n:é中🙂]{1,6}", 1..8),
        size in 1..200_usize,
        cut: prop::sample::Index,
    ) {
        prop_assume!(!deltas.concat().trim().is_empty());
        let body = deltas.iter().map(|delta| text(delta)).collect::<String>() + DONE;
        assert_eq!(outline(&decode(true, body.as_bytes().chunks(size))), deltas.concat() + " stop");
        let start = &body.as_bytes()[..1 + cut.index(body.len() - 1)];
        assert_eq!(outline(&decode(true, start.chunks(size))), "STREAM_CLOSED");
    }
}
