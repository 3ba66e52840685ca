use super::*;
use dsh_llm_wire::request::Reasoning;
use dsh_llm_wire::testing::{self, *};
use dsh_sdk::llm::*;
use proptest::prelude::{ProptestConfig, Strategy, prop, prop_oneof, proptest};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use std::collections::BTreeSet;

fn origin(provider: &str, model: &str) -> Origin {
    Origin::new(API, &CallConfig::new(provider, model))
}

fn event(kind: &str, mut fields: Value) -> String {
    fields["type"] = kind.into();
    format!("event: {kind}\ndata: {fields}\n\n")
}

fn open_block(index: Option<u32>, start: Value, deltas: &[Value]) -> String {
    let deltas = deltas.iter().map(|delta| event("content_block_delta", json!({"index": index, "delta": delta})));
    event("content_block_start", json!({"index": index, "content_block": start})) + &deltas.collect::<String>()
}

fn block(index: Option<u32>, start: Value, deltas: &[Value]) -> String {
    open_block(index, start, deltas) + &event("content_block_stop", json!({"index": index}))
}

fn text(index: u32, text: &str) -> String {
    block(Some(index), json!({"type": "text", "text": ""}), &[json!({"type": "text_delta", "text": text})])
}

fn tool_use(index: Option<u32>, id: &str, parts: &[&str]) -> String {
    let deltas: Vec<_> = parts.iter().map(|part| json!({"partial_json": part})).collect();
    block(index, json!({"type": "tool_use", "id": id, "name": "f", "input": {}}), &deltas)
}

fn stop(reason: &str) -> String {
    event(
        "message_delta",
        json!({"delta": {"stop_reason": reason}, "usage": {"output_tokens": 9, "input_tokens": null}}),
    ) + &event("message_stop", json!({}))
}

fn stream_with_reasoning() -> String {
    let usage =
        json!({"input_tokens": 3, "output_tokens": 1, "cache_read_input_tokens": 5, "cache_creation_input_tokens": 7});
    let thinking = [json!({"thinking": "é中"}), json!({"signature": "si"}), json!({"signature": "g"})];
    [
        event("message_start", json!({"message": {"content": [], "stop_reason": null, "usage": usage}})),
        block(Some(0), json!({"type": "thinking", "thinking": "", "signature": ""}), &thinking),
        event("ping", json!({})),
        block(Some(1), json!({"type": "redacted_thinking", "data": "sealed"}), &[]),
        text(2, "🙂"),
        tool_use(Some(3), "toolu_1", &["", "{\"a\"", ": 1}"]),
        stop("tool_use"),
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

fn options(thinking: Thinking, caching: Caching) -> Options {
    Options { thinking, caching, max_tokens: 32_000, takes_temperature: true }
}

fn sent(to: Origin, request: &Request, options: &Options, reasoning: Reasoning) -> Value {
    serde_json::from_str(&encode(Messages::new(to, false), &[], request, options, reasoning)).unwrap()
}

fn plain(messages: &[Message]) -> Vec<Value> {
    let body =
        sent(origin("p", "m"), &request(messages), &options(Thinking::Unspecified, Caching::Off), Reasoning::Replayed);
    body["messages"].as_array().unwrap().clone()
}

#[test]
fn a_stream_becomes_blocks_and_usage() {
    check(&stream_with_reasoning(), r#"(é中) () 🙂 toolu_1:f{"a": 1} calls"#);
    let chunks = decode([stream_with_reasoning().as_bytes()]);
    let Chunk::Usage(usage) = &chunks[chunks.len() - 2] else { panic!("{chunks:?}") };
    let counts = (usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens);
    assert_eq!(counts, (3, 9, Some(5), Some(7)));
}

#[test]
fn a_truncated_stream_is_never_a_complete_reply() {
    let body = stream_with_reasoning();
    let reason_ends = body.rfind("event: message_stop").unwrap();
    (1..reason_ends).for_each(|end| assert_eq!(outline(&decode([&body.as_bytes()[..end]])), "STREAM_CLOSED", "{end}"));
    let partial =
        open_block(Some(0), json!({"type": "tool_use", "id": "a", "name": "f"}), &[json!({"partial_json": "{"})]);
    check(&(partial + &stop("tool_use")), "STREAM_CLOSED");
}

#[test]
fn calls_are_told_apart_whatever_their_ids_and_indexes() {
    for (index, id, expected) in [(Some(0), "a", "a:f{} #1:f[] calls"), (None, "", "#0:f{} #1:f[] calls")] {
        check(&(tool_use(index, id, &[]) + &tool_use(index, id, &["[", "]"]) + &stop("end_turn")), expected);
    }
    let whole = json!({"type": "tool_use", "id": "a", "name": "f", "input": {"x": 1}});
    check(&(block(Some(0), whole.clone(), &[]) + &stop("tool_use")), r#"a:f{"x":1} calls"#);
    check(&json!({"content": [{"type": "text", "text": "hi"}, whole]}).to_string(), r#"hi a:f{"x":1} calls"#);
}

#[test]
fn each_way_to_end_gives_its_finish_reason_or_error() {
    let unknown = block(Some(1), json!({"type": "server_tool_use"}), &[json!({"partial_json": "{}"})]);
    let overloaded = json!({"error": {"type": "overloaded_error", "message": "later"}});
    for (rest, expected) in [
        (unknown + &event("novelty", json!({})) + &stop("stop_sequence"), "a stop"),
        (stop("max_tokens"), "a length"),
        (stop("model_context_window_exceeded"), "CONTEXT_WINDOW_EXCEEDED"),
        (stop("refusal"), "REFUSAL"),
        (event("error", overloaded.clone()), "SERVER"),
        (format!("data: {overloaded}\n\n"), "SERVER"),
        ("data: {\n\n".into(), "MALFORMED_RESPONSE"),
    ] {
        check(&(text(0, "a") + &rest), expected);
    }
    for blank in ["", " \n"] {
        check(&(text(0, blank) + &stop("end_turn")), "EMPTY_RESPONSE");
    }
    check("<html>", "MALFORMED_RESPONSE");
}

#[test]
fn a_request_body_has_every_field() {
    let reply = assemble(&decode([stream_with_reasoning().as_bytes()]));
    let mut request = request(&[user("hi"), reply, user("also"), result("toolu_1", "out")]);
    request.system = Some("be brief".into());
    request.tools = r#"[{"name":"f","description":"Does.","parameters":{}}]"#.into();
    request.config = CallConfig { temperature: Some(0.5), stop: vec!["x".into()], ..request.config };
    let cached = json!({"type": "ephemeral", "ttl": "1h"});
    let expected = json!({
        "model": "m",
        "tools": [{"name": "f", "description": "Does.", "input_schema": {}}],
        "system": [{"type": "text", "text": "be brief", "cache_control": cached}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "hi", "cache_control": cached}]},
            {"role": "assistant", "content": [
                {"type": "thinking", "thinking": "é中", "signature": "sig"},
                {"type": "redacted_thinking", "data": "sealed"},
                {"type": "text", "text": "🙂"},
                {"type": "tool_use", "id": "toolu_1", "name": "f", "input": {"a": 1}},
            ]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "toolu_1", "content": "out"},
                {"type": "text", "text": "also", "cache_control": cached},
            ]},
        ],
        "stream": true,
        "max_tokens": 32_000,
        "thinking": {"type": "enabled", "budget_tokens": 2048},
        "stop_sequences": ["x"],
    });
    let options = options(Thinking::Budget(2048), Caching::OneHour);
    assert_eq!(sent(origin("p", "m"), &request, &options, Reasoning::Replayed), expected);
}

#[test]
fn thinking_goes_only_to_its_model_and_a_turn_without_it_gets_no_budget() {
    let request =
        request(&[user("hi"), assemble(&decode([stream_with_reasoning().as_bytes()])), result("toolu_1", "out")]);
    for (to, reasoning) in [
        (origin("q", "m"), Reasoning::Replayed),
        (origin("p", "n"), Reasoning::Replayed),
        (origin("p", "m"), Reasoning::Dropped),
    ] {
        let body = sent(to, &request, &options(Thinking::Budget(2048), Caching::Off), reasoning);
        assert!(!body.to_string().contains("thinking") && body["messages"][1]["content"][0]["text"] == "🙂", "{body}");
    }
}

#[test]
fn a_budget_leaves_room_for_the_answer() {
    for (max_tokens, wanted, budget) in [(5000, 16_384, Some(3976)), (5000, 1, Some(1024)), (64, 2048, None)] {
        let mut request = request(&[user("hi")]);
        request.config.max_tokens = Some(max_tokens);
        let body =
            sent(origin("p", "m"), &request, &options(Thinking::Budget(wanted), Caching::Off), Reasoning::Replayed);
        assert_eq!(body["thinking"]["budget_tokens"].as_u64(), budget);
    }
}

#[test]
fn a_reply_of_thinking_alone_is_left_out() {
    let body =
        block(Some(0), json!({"type": "thinking", "thinking": "hm", "signature": "s"}), &[]) + &stop("max_tokens");
    let messages = plain(&[user("a"), assemble(&decode([body.as_bytes()])), user("b")]);
    assert_eq!(
        json!(messages),
        json!([{"role": "user", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]}])
    );
}

fn assert_acceptable(messages: &[Value]) {
    let (mut seen, mut waiting) = (BTreeSet::new(), BTreeSet::new());
    assert!(messages.len() % 2 == 1, "the user has the last word");
    for (message, role) in messages.iter().zip(["user", "assistant"].iter().cycle()) {
        assert_eq!(message["role"], *role);
        let blocks = message["content"].as_array().unwrap();
        let results = blocks.iter().map_while(|block| block["tool_use_id"].as_str());
        assert_eq!(results.collect::<BTreeSet<_>>(), waiting, "results come first, one for each call");
        assert!(blocks[waiting.len()..].iter().all(|block| block["type"] != "tool_result"));
        assert!(!blocks.is_empty() && blocks.iter().all(|block| block["text"] != "" && block["text"] != " "));
        waiting = blocks.iter().filter_map(|block| block["id"].as_str()).collect();
        assert!(waiting.iter().all(|id| !id.is_empty() && !id.contains('|') && seen.insert(*id)));
    }
}

fn any_message() -> impl Strategy<Value = Message> {
    let word = || prop::sample::select(&["", " ", "a", "b|c", "call_dsh1"][..]);
    prop_oneof![
        prop::collection::vec(word(), 0..4).prop_map(|ids| calls(&ids)),
        word().prop_map(|id| result(id, "out")),
        (word(), prop::sample::select(&[Role::User, Role::System, Role::Assistant][..]))
            .prop_map(|(text, role)| message(role, vec![Block::Text(text.into())])),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_history_is_acceptable_and_keeps_its_prefix(history in prop::collection::vec(any_message(), 0..12)) {
        let whole = plain(&history);
        assert_acceptable(&whole);
        let cached = |at: usize| {
            let options = options(Thinking::Unspecified, Caching::FiveMinutes);
            encode(Messages::new(origin("p", "m"), false), &history[..at], &request(&history[at..]), &options, Reasoning::Replayed)
        };
        let mut unmarked: Value = serde_json::from_str(&cached(0).replace(r#","cache_control":{"type":"ephemeral"}"#, "")).unwrap();
        assert_eq!(unmarked["messages"].take(), json!(whole));
        for at in 1..history.len() {
            assert_eq!(cached(at), cached(0));
            let before = plain(&history[..at]);
            if history[at].tool_calls().next().is_some() && !json!(before).to_string().ends_with(r#"(continue)"}]}]"#) {
                assert!(whole.starts_with(&before));
            }
        }
    }
}
