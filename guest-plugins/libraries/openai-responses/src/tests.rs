use super::*;
use dsh_llm_wire::request::Reasoning;
use dsh_llm_wire::testing::{self, *};
use dsh_sdk::llm::*;
use proptest::prelude::{ProptestConfig, Strategy, prop, prop_oneof, proptest};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use std::collections::BTreeSet;

const OPTIONS: Options =
    Options { is_reasoning_model: true, effort: None, sends_cache_key: true, extends_cache: false };

fn origin(provider: &str, model: &str) -> Origin {
    Origin::new(API, &CallConfig::new(provider, model))
}

fn event(kind: &str, mut fields: Value) -> String {
    fields["type"] = format!("response.{kind}").into();
    format!("event: response.{kind}\ndata: {fields}\n\n")
}

fn added(index: Option<u32>, item: &Value) -> String {
    let head = json!({"type": item["type"], "id": item["id"], "call_id": item["call_id"], "name": item["name"]});
    event("output_item.added", json!({"output_index": index, "item": head}))
}

fn delta(index: Option<u32>, kind: &str, text: &str) -> String {
    event(&format!("{kind}.delta"), json!({"output_index": index, "delta": text}))
}

fn done(index: Option<u32>, item: &Value) -> String {
    event("output_item.done", json!({"output_index": index, "item": item}))
}

fn completed(output: &[Value]) -> String {
    let usage = json!({
        "input_tokens": 10, "input_tokens_details": {"cached_tokens": 4},
        "output_tokens": 9, "output_tokens_details": {"reasoning_tokens": 6},
    });
    event("completed", json!({"response": {"status": "completed", "error": null, "output": output, "usage": usage}}))
}

fn thought(encrypted: Option<&str>) -> Value {
    let summary = ["é", "中"].map(|text| json!({"type": "summary_text", "text": text}));
    json!({"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": encrypted})
}

fn answer() -> Value {
    let content = [json!({"type": "output_text", "text": "🙂", "annotations": []})];
    json!({"type": "message", "role": "assistant", "phase": "commentary", "id": "msg_1", "status": "completed", "content": content})
}

fn function_call(id: &str, call_id: &str, arguments: &str) -> Value {
    json!({"type": "function_call", "id": id, "call_id": call_id, "name": "f", "arguments": arguments})
}

/// A stream whose encrypted reasoning comes with its item (`early`), in the final response (`late`), in both or in
/// neither.
fn stream_with_reasoning(early: Option<&str>, late: Option<&str>) -> String {
    let call = function_call("fc_1", "call_1", "{\"a\":1}");
    let part = event("reasoning_summary_part.added", json!({"output_index": 0}));
    [
        event("created", json!({"response": {"status": "in_progress", "error": null}})),
        added(Some(0), &thought(None)),
        part.clone() + &delta(Some(0), "reasoning_summary_text", "é"),
        part + &delta(Some(0), "reasoning_summary_text", "中"),
        done(Some(0), &thought(early)),
        added(Some(1), &answer()) + &delta(Some(1), "output_text", "🙂") + &done(Some(1), &answer()),
        added(Some(2), &call) + &delta(Some(2), "function_call_arguments", "{\"a\"") + &done(Some(2), &call),
        completed(&[thought(late), answer(), call]),
    ]
    .concat()
}

fn decode<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Vec<Chunk> {
    testing::decode(Events::new(origin("p", "m"), 0), parts)
}

#[track_caller]
fn check(body: &str, expected: &str) {
    assert_eq!(outline(&decode([body.as_bytes()])), expected, "whole: {body}");
    assert_eq!(outline(&decode(body.as_bytes().chunks(1))), expected, "byte by byte: {body}");
}

fn sent(to: Origin, request: &Request, options: &Options, reasoning: Reasoning) -> Value {
    serde_json::from_str(&encode(Input::new(to, "developer"), &[], request, options, reasoning)).unwrap()
}

fn input(to: Origin, messages: &[Message], reasoning: Reasoning) -> Vec<Value> {
    sent(to, &request(messages), &OPTIONS, reasoning)["input"].as_array().unwrap().clone()
}

#[test]
fn a_stream_becomes_blocks_and_usage() {
    let body = stream_with_reasoning(Some("e"), Some("e"));
    check(&body, "(é\n\n中) 🙂 call_1:f{\"a\":1} calls");
    let chunks = decode([body.as_bytes()]);
    let streamed: String = chunks.iter().filter_map(Chunk::deltas).map(|deltas| deltas.text.as_str()).collect();
    assert_eq!(streamed, "é\n\n中🙂{\"a\":1}");
    let Chunk::Usage(usage) = &chunks[chunks.len() - 2] else { panic!("{chunks:?}") };
    let counts = (usage.input_tokens, usage.cache_read_tokens, usage.output_tokens, usage.reasoning_tokens);
    assert_eq!(counts, (6, Some(4), 9, Some(6)));
}

#[test]
fn a_truncated_stream_is_never_a_complete_reply() {
    let body = stream_with_reasoning(None, None);
    (1..body.len()).for_each(|end| assert_eq!(outline(&decode([&body.as_bytes()[..end]])), "STREAM_CLOSED", "{end}"));
    let partial = added(Some(0), &function_call("fc", "c", "")) + &delta(Some(0), "function_call_arguments", "{");
    check(&(partial + &completed(&[])), "STREAM_CLOSED");
}

#[test]
fn calls_are_told_apart_whatever_the_server_leaves_out_or_repeats() {
    let calls = [function_call("fc_1", "a", "{}"), function_call("fc_2", "a", "[]")];
    let each = |events: &dyn Fn(u32, &Value) -> String| events(0, &calls[0]) + &events(1, &calls[1]);
    for events in [
        each(&|n, call| added(Some(n), call)) + &each(&|n, call| done(Some(n), call)),
        each(&|_, call| added(Some(0), call)) + &each(&|_, call| done(Some(0), call)),
        each(&|_, call| added(None, call) + &done(None, call) + &done(None, call)),
        each(&|n, call| delta(Some(n), "function_call_arguments", "x") + &done(Some(n), call)),
        each(&|n, call| added(Some(n), call)),
        String::new(),
    ] {
        check(&(events + &completed(&calls)), "a:f{} #1:f[] calls");
    }
    check(&json!({"status": "completed", "output": calls}).to_string(), "a:f{} #1:f[] calls");
}

#[test]
fn each_way_to_end_gives_its_finish_reason_or_error() {
    let incomplete = |reason| event("incomplete", json!({"response": {"incomplete_details": {"reason": reason}}}));
    let too_long = json!({"code": "context_length_exceeded", "message": "no"});
    for (rest, expected) in [
        (done(Some(1), &json!({"type": "web_search_call"})) + &event("novelty", json!({})) + &completed(&[]), "a stop"),
        (incomplete("max_output_tokens"), "a length"),
        (incomplete("content_filter"), "CONTENT_FILTER"),
        (event("failed", json!({"response": {"error": too_long}})), "CONTEXT_WINDOW_EXCEEDED"),
        (format!("data: {}\n\n", json!({"type": "error", "error": too_long})), "CONTEXT_WINDOW_EXCEEDED"),
        (format!("data: {}\n\n", json!({"type": "error", "code": "server_error", "message": "x"})), "SERVER"),
        ("data: [DONE]\n\n".into(), "STREAM_CLOSED"),
        ("data: {\n\n".into(), "MALFORMED_RESPONSE"),
    ] {
        check(&(delta(Some(0), "output_text", "a") + &rest), expected);
    }
    check(&completed(&[]), "EMPTY_RESPONSE");
    check("<html>", "MALFORMED_RESPONSE");
}

#[test]
fn a_request_body_has_every_field() {
    for (early, late) in [(Some("e"), None), (None, Some("e"))] {
        let reply = assemble(&decode([stream_with_reasoning(early, late).as_bytes()]));
        let mut request = request(&[user("hi"), reply, result("call_1", "out")]);
        (request.system, request.session) = (Some("be brief".into()), Some("s".into()));
        request.tools = r#"[{"name":"f","description":"Does.","parameters":{}}]"#.into();
        request.config = CallConfig { temperature: Some(0.5), max_tokens: Some(1), ..request.config };
        let expected = json!({
            "model": "m",
            "instructions": "be brief",
            "input": [
                {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "hi"}]},
                thought(Some("e")),
                answer(),
                function_call("fc_1", "call_1", "{\"a\":1}"),
                {"type": "function_call_output", "call_id": "call_1", "output": "out"},
            ],
            "stream": true,
            "store": false,
            "tools": [{"type": "function", "name": "f", "description": "Does.", "parameters": {}, "strict": false}],
            "include": ["reasoning.encrypted_content"],
            "reasoning": {"effort": "high", "summary": "auto"},
            "max_output_tokens": 16,
            "prompt_cache_key": "s",
        });
        let options = Options { effort: Some("high".into()), ..OPTIONS };
        assert_eq!(sent(origin("p", "m"), &request, &options, Reasoning::Replayed), expected);
    }
}

#[test]
fn without_its_reasoning_a_reply_has_no_item_ids() {
    for (encrypted, to, reasoning) in [
        (None, origin("p", "m"), Reasoning::Replayed),
        (Some("e"), origin("q", "m"), Reasoning::Replayed),
        (Some("e"), origin("p", "n"), Reasoning::Replayed),
        (Some("e"), origin("p", "m"), Reasoning::Dropped),
    ] {
        let items = input(to, &[assemble(&decode([stream_with_reasoning(encrypted, None).as_bytes()]))], reasoning);
        let kinds: Vec<_> = items.iter().map(|item| item["type"].as_str().unwrap()).collect();
        assert_eq!(kinds, ["message", "function_call", "function_call_output"]);
        assert!(items[0]["content"] == "🙂" && items.iter().all(|item| item.get("id").is_none()), "{items:?}");
    }
}

#[test]
fn reasoning_that_nothing_followed_is_left_out() {
    let body = done(Some(0), &thought(Some("e"))) + &event("incomplete", json!({}));
    assert!(input(origin("p", "m"), &[assemble(&decode([body.as_bytes()]))], Reasoning::Replayed).is_empty());
}

#[test]
fn a_call_that_the_reference_logged_has_both_its_ids() {
    let response = json!({"kind": "pi-ai", "version": 2, "api": API, "provider": "p", "model": "m"});
    let replay_state = Some(json!({"response": response, "blocks": [{"type": "tool-call"}]}).to_string());
    let source = Source::Model(ModelSource { provider: "p".into(), model: "m".into(), replay_state, extra: None });
    let history = [Message { source, ..calls(&["call_1|fc_1"]) }, result("call_1|fc_1", "out")];
    let items = input(origin("p", "m"), &history, Reasoning::Replayed);
    assert_eq!([&items[0]["id"], &items[0]["call_id"], &items[1]["call_id"]], ["fc_1", "call_1", "call_1"]);
}

fn any_message() -> impl Strategy<Value = Message> {
    let id = || prop::sample::select(&["", "a", "a|b", "f.x:0", "call_dsh1"][..]);
    prop_oneof![
        prop::collection::vec(id(), 0..4).prop_map(|ids| calls(&ids)),
        id().prop_map(|id| result(id, "out")),
        id().prop_map(user),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_history_is_paired_and_keeps_its_prefix(history in prop::collection::vec(any_message(), 0..12)) {
        let items = |history| input(origin("p", "m"), history, Reasoning::Replayed);
        let whole = items(&history[..]);
        let (mut seen, mut waiting) = (BTreeSet::new(), BTreeSet::new());
        for item in &whole {
            match (item["type"].as_str().unwrap(), item["call_id"].as_str().unwrap_or_default()) {
                ("function_call", id) => assert!(!id.is_empty() && !id.contains(['|', ':']) && seen.insert(id) && waiting.insert(id)),
                ("function_call_output", id) => assert!(waiting.remove(id)),
                _ => assert!(waiting.is_empty()),
            }
        }
        assert!(waiting.is_empty());
        for at in (0..history.len()).filter(|at| history[*at].role == Role::Assistant) {
            assert!(whole.starts_with(&items(&history[..at])));
        }
    }
}
