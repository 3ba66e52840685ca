use super::*;
use dsh_llm_wire::testing::*;
use dsh_sdk::Other;
use dsh_sdk::llm::*;
use proptest::prelude::{ProptestConfig, Strategy, prop, prop_oneof, proptest};
use proptest::test_runner::RngSeed;
use serde_json::json;
use std::collections::BTreeSet;

const PLAIN_REASONING_FIELD: &str = r#"{"response":{"reasoningField":"reasoning"}}"#;

fn body(history: &[Message], request: &Request, dialect: Dialect, fields: &[(&'static str, Value)]) -> String {
    encode(Messages::new(&CallConfig::new("p", "m"), dialect), history, request, fields, Reasoning::Replayed)
}

fn sent(history: &[Message], dialect: Dialect) -> Vec<Value> {
    let body: Value = serde_json::from_str(&body(history, &request(&[]), dialect, &[])).unwrap();
    body["messages"].as_array().unwrap().clone()
}

#[test]
fn a_request_body_has_every_field() {
    let mut request = request(&[user("hi"), calls(&["a"]), result("a", "")]);
    request.system = Some("be \"brief\"".into());
    request.tools = r#"[{"name":"read","description":"Reads.","parameters":{}}]"#.into();
    request.config =
        CallConfig { temperature: Some(0.5), max_tokens: Some(9), stop: vec!["x".into()], ..request.config };
    let body = body(&[], &request, Dialect::default(), &[("reasoning_effort", "low".into())]);
    let call = json!({"id": "a", "type": "function", "function": {"name": "read", "arguments": "{}"}});
    let expected = json!({
        "model": "m",
        "messages": [
            {"role": "system", "content": "be \"brief\""},
            {"role": "user", "content": "hi"},
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "content": "(no output)", "tool_call_id": "a"},
        ],
        "stream": true,
        "stream_options": {"include_usage": true},
        "reasoning_effort": "low",
        "tools": [{"type": "function", "function": {"name": "read", "description": "Reads.", "parameters": {}}}],
        "temperature": 0.5,
        "max_tokens": 9,
        "stop": ["x"],
    });
    assert_eq!(body, expected.to_string());
}

#[test]
fn a_damaged_history_is_repaired_and_loses_no_text() {
    let history = [calls(&["a", "a", "b"]), result("a", "1"), user("wait"), result("a", "2"), result("c", "3")];
    let messages = sent(&history, Dialect::default());
    let brief = |m: &Value| format!("{} {}", m["tool_call_id"].as_str().unwrap_or("-"), m["content"].as_str().unwrap());
    let expected = [
        "a 1",
        "call_dsh1 2",
        "b Error: no result was recorded, so this call may or may not have run.",
        "- wait",
        "- [Output of an earlier tool call, c]\n3",
    ];
    assert_eq!(messages[1..].iter().map(brief).collect::<Vec<_>>(), expected);
}

#[test]
fn a_bad_call_goes_back_in_a_form_that_servers_take() {
    let cases = [
        ("read", r#"{ "a": 1 }"#, "read", r#"{ "a": 1 }"#),
        ("", " ", "unnamed", "{}"),
        ("a.b c", r#"{"a": "#, "a_b_c", r#"{"invalid_arguments":"{\"a\": "}"#),
        ("a-b_c", "[1]", "a-b_c", r#"{"invalid_arguments":"[1]"}"#),
    ];
    for (name, arguments, sent_name, sent_arguments) in cases {
        let messages = sent(&[message(Role::Assistant, vec![call("a", name, arguments)])], Dialect::default());
        assert_eq!(messages[0]["tool_calls"][0]["function"], json!({"name": sent_name, "arguments": sent_arguments}));
    }
}

#[test]
fn reasoning_is_sent_back_in_its_own_field_to_providers_that_accept_it() {
    let any = Dialect { replays_any_reasoning: true, ..Dialect::default() };
    let cases = [
        ("p", None, Dialect::default(), Some("reasoning_content")),
        ("p", Some(PLAIN_REASONING_FIELD), Dialect::default(), Some("reasoning")),
        ("other", None, Dialect::default(), None),
        ("other", Some(PLAIN_REASONING_FIELD), any, Some("reasoning_content")),
    ];
    for (provider, state, dialect, field) in cases {
        let replay_state = state.map(String::from);
        let source =
            Source::Model(ModelSource { provider: provider.into(), model: "m".into(), replay_state, extra: None });
        let reply = Message { source, ..message(Role::Assistant, vec![Block::Reasoning("why".into())]) };
        let mut expected = json!({"role": "assistant", "content": ""});
        if let Some(field) = field {
            expected[field] = "why".into();
        }
        assert_eq!(sent(&[reply], dialect), [expected]);
    }
}

#[test]
fn a_strict_server_gets_short_ids_signatures_and_a_reply_after_results() {
    let strict = Dialect {
        needs_short_ids: true,
        needs_signatures: true,
        needs_reply_after_results: true,
        ..Dialect::default()
    };
    let messages =
        sent(&[calls(&["toolu_1", "abcDEF123"]), result("toolu_1", "a"), result("abcDEF123", "b"), user("c")], strict);
    assert_eq!(
        Vec::from_iter(messages.iter().map(|message| &message["role"])),
        ["assistant", "tool", "tool", "assistant", "user"]
    );
    assert_eq!([&messages[1]["tool_call_id"], &messages[2]["tool_call_id"]], ["dsh000000", "abcDEF123"]);
    let signatures = [0, 1].map(|at| &messages[0]["tool_calls"][at]["extra_content"]["google"]["thought_signature"]);
    assert_eq!(signatures, [&json!(NO_SIGNATURE), &Value::Null]);
}

#[test]
fn only_the_last_message_has_a_cache_breakpoint() {
    let caching = Dialect { cache_control: Some(r#"{"type":"ephemeral"}"#), ..Dialect::default() };
    let messages = sent(&[user("a"), calls(&["c"]), result("c", "o\"ut")], caching);
    assert_eq!(messages[0]["content"], "a");
    assert_eq!(
        messages[2]["content"],
        json!([{"type": "text", "text": "o\"ut", "cache_control": {"type": "ephemeral"}}])
    );
}

#[test]
fn what_is_not_text_becomes_a_placeholder() {
    let audio = message(Role::User, vec![Block::Other(Other { kind: "audio".into(), data: "{}".into() })]);
    assert!(sent(&[audio], Dialect::default())[0]["content"].as_str().unwrap().ends_with(" audio]"));
}

#[test]
fn unusual_ids_are_sent_back_only_to_the_provider_that_made_them() {
    let long = "a".repeat(41);
    for (provider, id, sent_id) in
        [("p", "f.read:0", "f.read:0"), ("q", "f.read:0", "call_dsh0"), ("q", &long, "call_dsh0"), ("q", "t_1", "t_1")]
    {
        let source = ModelSource { provider: provider.into(), model: "m".into(), replay_state: None, extra: None };
        let history = [Message { source: Source::Model(source), ..calls(&[id]) }, result(id, "out")];
        let messages = sent(&history, Dialect::default());
        assert_eq!([&messages[0]["tool_calls"][0]["id"], &messages[1]["tool_call_id"]], [sent_id; 2]);
    }
}

fn assert_paired(messages: &[Value]) {
    let (mut seen, mut waiting) = (BTreeSet::new(), BTreeSet::new());
    for message in messages {
        if message["role"] == "tool" {
            assert!(waiting.remove(message["tool_call_id"].as_str().unwrap()), "a result without its call");
            continue;
        }
        assert!(waiting.is_empty(), "a call without its result");
        for id in message["tool_calls"].as_array().into_iter().flatten().map(|call| call["id"].as_str().unwrap()) {
            assert!(!id.is_empty() && seen.insert(id) && waiting.insert(id), "an empty or repeated id");
        }
    }
    assert!(waiting.is_empty(), "a call without its result");
}

fn any_message() -> impl Strategy<Value = Message> {
    let id = || prop::sample::select(&["", "a", "b", "call_dsh1", "call_dsh2"][..]);
    prop_oneof![
        prop::collection::vec(id(), 0..4).prop_map(|ids| calls(&ids)),
        id().prop_map(|id| result(id, "out")),
        id().prop_map(user),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Each request ends where a reply starts, so those are the prefixes that a later request must keep.
    #[test]
    fn any_history_is_paired_and_keeps_its_prefix(history in prop::collection::vec(any_message(), 0..12)) {
        let dialect = Dialect::default();
        let whole = sent(&history, dialect);
        assert_paired(&whole);
        for at in (0..history.len()).filter(|at| history[*at].role == Role::Assistant) {
            assert!(whole.starts_with(&sent(&history[..at], dialect)));
            let in_two_parts = body(&history[..at], &request(&history[at..]), dialect, &[]);
            assert_eq!(in_two_parts, body(&history, &request(&[]), dialect, &[]));
        }
    }
}
