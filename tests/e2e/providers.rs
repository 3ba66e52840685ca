//! Well-known providers by name, their own rules over chat completions, and what their models cost.

use crate::support::*;

/// Points a provider at loopback. Its protocol and the name of its key follow from its name.
fn point(user: &mut User, name: &str, key: &str, script: impl IntoIterator<Item = Reply>) -> Model {
    let server = Model::new(script);
    let settings = json!({"llm-pi-ai": {"providers": {name: {"baseURL": server.url}}}});
    user.set(key, "provider-secret");
    user.file(user.home.join("settings.yaml"), settings.to_string());
    server
}

fn reply(deltas: &[Value], reason: &str) -> Reply {
    Reply::raw(deltas.iter().cloned().map(delta).collect::<String>() + &ending(reason))
}

fn echo_call(extra_content: Value) -> Value {
    let function = json!({"name": "bash", "arguments": r#"{"command":"echo hi"}"#});
    json!({"tool_calls": [{"index": 0, "id": "call_1", "function": function, "extra_content": extra_content}]})
}

fn first_reply(server: &Model) -> Value {
    server.last().messages().into_iter().find(|message| message["role"] == "assistant").unwrap()
}

#[test]
fn a_provider_needs_no_settings_and_its_key_decides_what_is_listed() {
    let mut user = User::new();
    // The key is missing, so no request leaves.
    assert_has(&user.task(&["--model", "gemini/any"], []).exits(1).err, &["dsh auth GEMINI_API_KEY"]);
    assert_has(&user.task(&["--provider", "gemini"], []).exits(2).err, &["add --model"]);

    assert_lacks(&user.dsh(&["doctor"], []).out, "GEMINI_API_KEY");
    let listed = user.set("ANTHROPIC_API_KEY", "k").dsh(&["models"], []).ok();
    assert_has(&listed.out, &["anthropic/claude-sonnet-5 ", "deepseek-official/deepseek-flash "]);
    assert_has(&listed.err, &["gemini (GEMINI_API_KEY)", "ollama"]);
    assert_lacks(&listed.out, "gemini");
    let one = user.dsh(&["models", "Official/", "flash", "--json"], []).ok().out;
    let one: Value = serde_json::from_str(&one).unwrap();
    assert_eq!([&one["contextWindow"], &one["takesImages"]], [&json!(1_000_000), &json!(true)]);
}

#[test]
fn geminis_signature_goes_back_to_its_model_alone() {
    let (mut user, signed) = (User::new(), json!({"google": {"thought_signature": "signed"}}));
    let script = [reply(&[echo_call(signed.clone())], "stop"), say("a"), say("b"), say("c")];
    let server = point(&mut user, "gemini", "GEMINI_API_KEY", script);
    user.task(&["--model", "gemini/one"], []).ok();
    user.task(&["--continue"], []).ok();
    assert_eq!(server.last().header("authorization"), Some("Bearer provider-secret"));
    assert_eq!(first_reply(&server)["tool_calls"][0]["extra_content"], signed);
    user.task(&["--continue", "--model", "two"], []).ok();
    assert_has(&first_reply(&server).to_string(), &["skip_thought_signature_validator"]);
}

#[test]
fn claude_at_openrouter_gets_its_details_back_and_is_cached() {
    let mut user = User::new();
    let piece = json!({"reasoning": "hm", "reasoning_details": [{"type": "reasoning.text", "text": "hm"}]});
    let script = [reply(&[piece.clone(), piece, echo_call(Value::Null)], "tool_calls"), say("ok")];
    let server = point(&mut user, "openrouter", "OPENROUTER_API_KEY", script);
    user.task(&["--model", "openrouter/anthropic/claude-sonnet-5"], []).ok();
    assert_eq!(first_reply(&server)["reasoning_details"], json!([{"type": "reasoning.text", "text": "hmhm"}]));
    let is_marked = |message: &Value| message["content"][0]["cache_control"].is_object();
    let marked = server.last().messages().into_iter().filter(is_marked).map(|message| message["role"].clone());
    assert_eq!(Vec::from_iter(marked), ["system", "tool"]);
}

#[test]
fn mistrals_thinking_is_read_from_a_list_and_sent_back_in_one() {
    let mut user = User::new();
    let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]});
    let script = [reply(&[json!({"content": [thinking]}), echo_call(Value::Null)], "tool_calls"), say("ok")];
    let server = point(&mut user, "mistral", "MISTRAL_API_KEY", script);
    user.task(&["--model", "mistral/any"], []).ok();
    let sent = first_reply(&server);
    assert_eq!((&sent["content"], sent["tool_calls"][0]["id"].as_str().unwrap().len()), (&json!([thinking]), 9));
}

#[test]
fn reasoning_alone_and_a_passing_failure_are_asked_again() {
    let script = [
        reply(&[json!({"reasoning_content": "hm"})], "stop"),
        reply(&[json!({"content": "half"})], "insufficient_system_resource"),
        bash("true"),
        say("whole"),
    ];
    let run = User::new().task(&[], script).ok();
    assert_eq!((run.out.as_str(), &first_reply(&run.model)["reasoning_content"]), ("whole\n", &json!("")));
}

#[test]
fn a_summary_that_is_cut_off_replaces_nothing() {
    let user = User::new();
    user.task(&[], [say(&"a long answer ".repeat(3000))]).ok();
    user.task(&["--continue"], [say("noted")]).ok();
    let cut = Model::answering(|_, _| reply(&[json!({"content": "The user asked"})], "length"));
    let run = user.start(cut, &[&HEADLESS[..], &["--continue", "/compact"]].concat()).finish().exits(1);
    assert_has(&run.err, &["cut off"]);
    assert!(user.logged_data("compaction/summary").is_empty());
}

#[test]
fn cost_is_shown_and_limited_and_an_unknown_price_stops_a_budget() {
    let user = User::new();
    let priced = user.patch("- {id: llm-deepseek, config: {models: [{id: m, cost: {input: 0, output: 1000000}}]}}");
    let spend = |flags: &[&str]| {
        let usage = event(json!({"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 2}}));
        let step =
            delta(echo_call(Value::Null)) + &ending("tool_calls").replace("data: [DONE]", &(usage + "data: [DONE]"));
        let flags = [&["--model", "m", "--json", "--cost-budget", "3"], flags].concat();
        user.start_task(&flags, Model::answering(move |_, _| Reply::raw(step.clone()))).finish()
    };
    let result: Value = serde_json::from_str(spend(&[&priced]).exits(3).out.lines().last().unwrap()).unwrap();
    assert_eq!([&result["reason"], &result["usage"]["costUsd"]], [&json!("cost-limit"), &json!(4.0)]);
    let id = result["sessionId"].as_str().unwrap();
    assert_has(&user.dsh(&["sessions", "show", id], []).ok().out, &["4 out, $4.00"]);
    assert_has(&spend(&[]).exits(1).err, &["no known prices"]);
}

#[test]
fn a_request_that_ollama_cut_is_noticed() {
    let mut user = User::new();
    user.file("AGENTS.md", "Keep it short. ".repeat(2000));
    let usage = event(json!({"choices": [], "usage": {"prompt_tokens": 4096, "completion_tokens": 2}}));
    let cut = delta(json!({"content": "ok"})) + &ending("stop").replace("data: [DONE]", &(usage + "data: [DONE]"));
    let server = point(&mut user, "ollama", "UNUSED", [Reply::raw(cut)]);
    assert_has(&user.task(&["--model", "ollama/any"], []).ok().err, &["only 4096 tokens", "OLLAMA_CONTEXT_LENGTH"]);
    assert_eq!(server.last().header("authorization"), None);
}
