//! Anthropic's Messages and OpenAI's Responses. Their crates' unit tests cover each grammar in depth.

use crate::support::*;

const ECHO: &str = r#"{"command":"echo hello"}"#;

fn events(events: impl IntoIterator<Item = Value>) -> Reply {
    let framed =
        events.into_iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()));
    Reply::raw(framed.collect::<String>())
}

/// Builds a Messages reply. Each block is given as its start and one delta.
fn message(blocks: &[(Value, Value)], stop_reason: &str) -> Reply {
    let usage = json!({"input_tokens": 3, "cache_read_input_tokens": 50, "cache_creation_input_tokens": 7});
    let blocks = blocks.iter().enumerate().flat_map(|(index, (start, delta))| {
        [
            json!({"type": "content_block_start", "index": index, "content_block": start}),
            json!({"type": "content_block_delta", "index": index, "delta": delta}),
            json!({"type": "content_block_stop", "index": index}),
        ]
    });
    let end = json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 9}});
    let start = json!({"type": "message_start", "message": {"content": [], "usage": usage}});
    events([start].into_iter().chain(blocks).chain([end, json!({"type": "message_stop"})]))
}

fn claude_calls() -> Reply {
    let thought =
        (json!({"type": "thinking", "thinking": "hm"}), json!({"type": "signature_delta", "signature": "signed"}));
    let start = json!({"type": "tool_use", "id": "toolu_1", "name": "bash", "input": {}});
    message(&[thought, (start, json!({"type": "input_json_delta", "partial_json": ECHO}))], "tool_use")
}

fn claude_says(text: &str) -> Reply {
    message(&[(json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}))], "end_turn")
}

fn response(items: &[Value]) -> Reply {
    let done = items.iter().enumerate();
    let done =
        done.map(|(index, item)| json!({"type": "response.output_item.done", "output_index": index, "item": item}));
    events(done.chain([json!({"type": "response.completed", "response": {"status": "completed", "output": items}})]))
}

fn gpt_calls() -> Reply {
    response(&[
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}),
        json!({"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "bash", "arguments": ECHO}),
    ])
}

fn gpt_says(text: &str) -> Reply {
    response(&[json!({"type": "message", "id": "msg_1", "content": [{"type": "output_text", "text": text}]})])
}

/// Points both providers at one server on loopback. They have their well-known names, which select the protocol and the
/// key.
fn setup(script: impl IntoIterator<Item = Reply>) -> (User, Model) {
    let (mut user, server) = (User::new(), Model::new(script));
    user.set("ANTHROPIC_API_KEY", "anthropic-secret").set("OPENAI_API_KEY", "openai-secret");
    let providers = json!({"anthropic": {"baseURL": server.url}, "openai": {"baseURL": format!("{}/v1", server.url)}});
    user.file(user.home.join("settings.yaml"), json!({"llm-pi-ai": {"providers": providers}}).to_string());
    (user, server)
}

const CLAUDE: [&str; 6] = ["--provider", "anthropic", "--model", "claude-sonnet-4-5", "--effort", "low"];
const GPT: [&str; 4] = ["--provider", "openai", "--model", "gpt-5"];

#[test]
fn messages_carry_signed_thinking_and_cache_breakpoints() {
    let (user, server) = setup([failure(529, "Overloaded"), claude_calls(), claude_says("done")]);
    let run = user.task(&[&CLAUDE[..], &["--json"]].concat(), []).ok();
    assert_has(run.out.lines().last().unwrap(), &[r#""text":"done""#, r#""cacheReadTokens":100"#]);

    let (request, body) = (server.last(), server.last().json());
    assert_eq!((&*request.target, request.header("x-api-key")), ("/v1/messages", Some("anthropic-secret")));
    assert_eq!((request.header("authorization"), request.header("anthropic-version")), (None, Some("2023-06-01")));
    assert_eq!(body["thinking"]["type"], "enabled");
    assert_eq!(body["messages"][1]["content"][0], json!({"type": "thinking", "thinking": "hm", "signature": "signed"}));
    let result = &body["messages"][2]["content"][0];
    assert_eq!([&result["tool_use_id"], &result["cache_control"]["type"]], ["toolu_1", "ephemeral"]);
    assert_has(result["content"].as_str().unwrap(), &["hello"]);
}

#[test]
fn responses_carry_encrypted_reasoning_and_store_nothing() {
    let (user, server) = setup([gpt_calls(), gpt_says("done")]);
    assert_eq!(user.task(&GPT, []).ok().out, "done\n");
    let (request, body) = (server.last(), server.last().json());
    assert_eq!((&*request.target, request.header("authorization")), ("/v1/responses", Some("Bearer openai-secret")));
    let [.., thought, called, result] = &body["input"].as_array().unwrap()[..] else { panic!("{body}") };
    assert_eq!([&thought["encrypted_content"], &called["id"], &result["call_id"]], ["sealed", "fc_1", "call_1"]);
    assert_eq!(body["store"], false);
}

#[test]
fn a_session_changes_provider_and_each_gets_only_its_own_signed_reasoning() {
    let (user, server) = setup([claude_calls(), claude_says("one"), gpt_calls(), gpt_says("two"), claude_says("four")]);
    user.task(&CLAUDE, []).ok();
    user.task(&[&GPT[..], &["--continue"]].concat(), []).ok();
    assert_has(&server.last().body, &["toolu_1", "sealed"]);
    assert_lacks(&server.last().body, "\"signed\"");

    let deepseek = user.task(&["--continue", "--provider", "deepseek-official"], [say("three")]).ok().last_request();
    deepseek.assert_paired();
    assert_eq!(deepseek.texts("tool").len(), 2);

    user.task(&[&CLAUDE[..], &["--continue"]].concat(), []).ok();
    assert_has(&server.last().body, &["\"signed\"", "call_1", "three"]);
    assert_lacks(&server.last().body, "sealed");
}

#[test]
fn each_protocol_carries_an_image_in_its_own_form() {
    let claude = (&CLAUDE[..], claude_says("ok"), r#""media_type":"image/png","data":"iVBOR"#);
    let gpt = (&GPT[..], gpt_says("ok"), r#""image_url":"data:image/png;base64,iVBOR"#);
    for (flags, reply, form) in [claude, gpt] {
        let (user, server) = setup([reply]);
        user.file("a.gif", crate::images::gif(2, 2));
        user.task(&[flags, &["--image", "a.gif"]].concat(), []).ok();
        assert_has(&server.last().body, &[form]);
    }
}
