use super::*;
use crate::PLAIN_REASONING_FIELD;
use dsh_sdk::Other;
use dsh_sdk::llm::*;
use proptest::prelude::{ProptestConfig, Strategy, prop, prop_oneof, proptest};
use proptest::test_runner::RngSeed;
use serde_json::json;
use std::collections::BTreeSet;

fn message(role: Role, content: Vec<Block>) -> Message {
    Message { id: "m".into(), role, content, source: Source::User, extra: None }
}

fn user(text: &str) -> Message {
    message(Role::User, vec![Block::Text(text.into())])
}

fn call(id: &str, name: &str, arguments: &str) -> Block {
    Block::ToolCall(ToolCallBlock { id: id.into(), name: name.into(), arguments: arguments.into() })
}

fn calls(ids: &[&str]) -> Message {
    message(Role::Assistant, ids.iter().map(|id| call(id, "read", "{}")).collect())
}

fn result(id: &str, text: &str) -> Message {
    let block = ToolResultBlock { call_id: id.into(), content: vec![Content::Text(text.into())], is_error: false };
    message(Role::User, vec![Block::ToolResult(block)])
}

fn request(messages: &[Message]) -> Request {
    Request {
        config: CallConfig::new("p", "m"),
        system: None,
        tools: Vec::new(),
        history: None,
        messages: messages.into(),
        session: None,
        purpose: None,
        extra: None,
    }
}

fn transcript(messages: &[Message], dialect: Dialect) -> Transcript {
    let mut transcript = Transcript::new("p", dialect);
    messages.iter().for_each(|message| transcript.push(message));
    transcript
}

fn sent(history: &[Message], dialect: Dialect) -> Vec<Value> {
    let body: Value = serde_json::from_slice(&encode(&request(&[]), &transcript(history, dialect), &[])).unwrap();
    body["messages"].as_array().unwrap().clone()
}

#[test]
fn a_whole_body() {
    let mut request = request(&[user("hi"), calls(&["a"]), result("a", "")]);
    request.system = Some("be \"brief\"".into());
    request.tools = vec![ToolSchema { name: "read".into(), description: "Reads.".into(), parameters: "{}".into() }];
    request.config =
        CallConfig { temperature: Some(0.5), max_tokens: Some(9), stop: vec!["x".into()], ..request.config };
    let body = encode(&request, &transcript(&[], Dialect::default()), &[("reasoning_effort", "low".into())]);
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
    assert_eq!(String::from_utf8(body).unwrap(), expected.to_string());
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
fn reasoning_goes_back_as_it_came_and_to_whoever_takes_it() {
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
fn what_is_not_text_becomes_a_placeholder() {
    let audio = message(Role::User, vec![Block::Other(Other { kind: "audio".into(), data: "{}".into() })]);
    assert!(sent(&[audio], Dialect::default())[0]["content"].as_str().unwrap().ends_with(": audio]"));
}

#[test]
fn the_cache_drops_the_oldest_and_lends_nothing_too_long() {
    let key = |generation| Key { generation, start: 0, provider: "p".into(), model: "m".into() };
    let history = transcript(&[user("a"), user("b")], Dialect::default());
    let mut cache = Cache::new(2 * history.size());
    (1..=3).for_each(|generation| cache.put(key(generation), history.clone()));
    assert!(cache.take(&key(1), 2).is_none() && cache.take(&key(2), 1).is_none());
    assert!(cache.take(&key(2), 2).is_some() && cache.take(&key(3), 9).is_some());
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

    /// A request is followed by its reply, so that is where a later request must still agree with it.
    #[test]
    fn any_history_is_paired_and_keeps_its_prefix(history in prop::collection::vec(any_message(), 0..12)) {
        let dialect = Dialect::default();
        let whole = sent(&history, dialect);
        assert_paired(&whole);
        for at in (0..history.len()).filter(|at| history[*at].role == Role::Assistant) {
            assert!(whole.starts_with(&sent(&history[..at], dialect)));
            let in_two_parts = encode(&request(&history[at..]), &transcript(&history[..at], dialect), &[]);
            assert_eq!(in_two_parts, encode(&request(&[]), &transcript(&history, dialect), &[]));
        }
    }
}
