//! Streams as servers send them, retries, and the choice of provider.

use crate::support::*;
use rustix::process::Signal;

/// Returns a patch for the DeepSeek row, with retries that hardly wait.
pub fn deepseek(user: &User, config: &str) -> String {
    let policy = "retryPolicy: {maxRetries: 2, backoff: {initialDelayMs: 1, maxDelayMs: 1}}";
    user.patch(&format!("- id: llm-deepseek\n  config: {{{policy}, {config}}}\n"))
}

fn read_call(index: Option<u32>, id: Option<&str>, path: &str) -> String {
    let function = json!({"name": "read", "arguments": json!({"file_path": path}).to_string()});
    delta(json!({"tool_calls": [{"index": index, "id": id, "function": function}]}))
}

#[test]
fn a_request_is_what_deepseek_expects() {
    let request = User::new().task(&[], [say("ok")]).ok().last_request();
    assert_eq!((request.method.as_str(), request.target.as_str()), ("POST", "/chat/completions"));
    assert_eq!(request.header("authorization"), Some(format!("Bearer {KEY}").as_str()));
    assert!(request.header("x-deepseek-harness-session-id").is_some());
    assert!(request.header("x-deepseek-harness-user-id").is_none());
    let body = request.json();
    let settings = json!([body["thinking"], body["reasoning_effort"], body["max_tokens"], body["stream_options"]]);
    assert_eq!(settings, json!([{"type": "enabled"}, "high", 256_000, {"include_usage": true}]));
}

#[test]
fn a_stream_may_be_split_at_any_byte() {
    let events =
        delta(json!({"content": "é中"})) + &delta(json!({"content": "🙂", "tool_calls": null})) + &ending("stop");
    let body = format!("\u{feff}: keep-alive\n\ndata:\n\n{events}").replace('\n', "\r\n");
    let reply = Reply { parts: body.bytes().map(|byte| vec![byte]).collect(), ..say("") };
    assert_eq!(User::new().task(&[], [reply]).ok().out, "é中🙂\n");
}

#[test]
fn a_long_stream_arrives_whole_and_ends_at_done() {
    let words: Vec<_> = (0..20_000).map(|n| format!("w{n} ")).collect();
    let body = words.iter().map(|word| delta(json!({"content": word}))).collect::<String>() + &ending("stop");
    let run = User::new().task(&[], [Reply::raw(body).then(Then::Stall)]).ok();
    assert!(run.out.trim_end() == words.concat().trim_end());
}

#[test]
fn calls_are_paired_whatever_their_ids_and_the_prefix_never_changes() {
    let user = User::new();
    ["a", "b"].iter().for_each(|name| _ = user.file(name, format!("content-of-{name}\n")));
    let both = |index, id| Reply::raw(read_call(index, id, "a") + &read_call(index, id, "b") + &ending("tool_calls"));
    let not_json = calls(&[("read", json!("{\"file_path\": "))]);
    let script = [both(None, None), both(Some(0), Some("same")), both(None, Some("same")), not_json, say("ok")];
    let run = user.task(&[], script).ok();

    let results = run.results();
    assert_eq!(results.len(), 7);
    results.iter().zip("ababab".chars()).for_each(|(text, name)| assert_has(text, &[&format!("content-of-{name}")]));
    assert_has(&run.last_request().body, &["invalid_arguments"]);
    for pair in run.model.requests().windows(2) {
        pair[1].assert_paired();
        assert!(pair[1].body.starts_with(pair[0].body.split_once(r#"],"stream":true"#).unwrap().0));
    }
}

#[test]
fn no_call_of_an_unfinished_reply_runs() {
    let user = User::new();
    let function = json!({"name": "bash", "arguments": r#"{"command": "touch ran"}"#});
    let unfinished = Reply::raw(delta(json!({"tool_calls": [{"index": 0, "id": "c", "function": function}]})));
    let run = user.task(&[&deepseek(&user, "")], [unfinished.clone().then(Then::Cut), unfinished, say("whole")]).ok();
    assert_eq!((run.out.as_str(), run.err.as_str()), ("whole\n", ""));
    assert!(!user.ws.join("ran").exists() && run.results().is_empty());
    let codes: Vec<_> = user.logged_data("llm/retry").iter().map(|retry| retry["failure"]["code"].clone()).collect();
    assert_eq!(codes, ["TRANSPORT", "STREAM_CLOSED"]);
}

#[test]
fn a_stalled_stream_times_out() {
    let user = User::new();
    let stalled = Model::answering(|_, _| Reply::raw(delta(json!({"content": "half"}))).then(Then::Stall));
    let run = user.start_task(&[&deepseek(&user, "streamIdleTimeoutMs: 50")], stalled).finish().exits(1);
    assert_has(&run.err, &[&run.model.url, "sent nothing for 50 ms"]);
    assert_eq!(user.logged_data("llm/retry").len(), 2);
}

#[test]
fn retries_are_logged_and_counted_for_each_step() {
    let user = User::new();
    let busy = || failure(503, "busy").header("x-request-id", "r1");
    let in_stream = Reply::raw(event(json!({"error": {"message": "overloaded"}})));
    let script = [busy(), in_stream, bash("true"), busy(), busy(), busy(), say("never")];
    let run = user.task(&[&deepseek(&user, "")], script).exits(1);
    assert_has(&run.err, &["busy", "HTTP 503"]);

    let retries = user.logged_data("llm/retry");
    let counts: Vec<_> = retries.iter().map(|retry| json!([retry["step"], retry["retry"]])).collect();
    assert_eq!(json!(counts), json!([[1, 1], [1, 2], [2, 1], [2, 2]]));
    assert!(retries[0]["retryId"] == retries[1]["retryId"] && retries[1]["retryId"] != retries[2]["retryId"]);
    assert_eq!(json!([retries[0]["failure"]["status"], retries[0]["failure"]["requestId"]]), json!([503, "r1"]));
    assert_eq!(user.logged_data("llm/retry-started").len(), 4);
}

#[test]
fn the_retry_mode_always_retries_any_failure() {
    let user = User::new();
    let patch = user.patch("- id: llm-deepseek\n  config: {retryPolicy: {mode: always, backoff: {maxDelayMs: 1}}}\n");
    let script = std::iter::repeat_n(failure(400, "no"), 7).chain([say("at last")]);
    assert_eq!(user.task(&[&patch], script).ok().out, "at last\n");
}

#[test]
fn a_long_retry_after_is_waited_for_until_an_interrupt() {
    let user = User::new();
    let running = user.start_task(&["-v"], Model::new([failure(429, "slow down").header("retry-after", "120")]));
    wait_for("the wait to begin", || running.err.so_far().contains("retry 1 in 120000 ms"));
    running.signal(Signal::INT);
    assert_eq!(running.finish().exits(130).model.requests().len(), 1);
    assert_eq!(user.logged_data("llm/retry")[0]["delayMs"], 120_000);
    assert!(user.logged_data("llm/retry-started").is_empty());
}

#[test]
fn a_long_wait_is_announced() {
    let user = User::new();
    let running = user.start_task(&[], Model::new([failure(429, "slow down").header("retry-after", "60")]));
    wait_for("the warning", || running.err.so_far().contains("trying again in 60 s"));
    running.signal(Signal::INT);
    assert_has(&running.finish().exits(130).err, &["slow down"]);
}

#[test]
fn a_permanent_failure_is_explained_and_not_retried() {
    let cases = [
        (failure(401, "bad key"), "AUTH", "check the key in DEEPSEEK_API_KEY"),
        (failure(402, "Insufficient Balance"), "QUOTA", "Insufficient Balance"),
        (failure(404, "not found"), "HTTP_404", "base URL"),
        (failure(429, "later").header("retry-after", "3600"), "RATE_LIMIT", "wait of 3600 s"),
        (Reply::raw("<html>Sign in</html>").header("content-type", "text/html"), "MALFORMED_RESPONSE", "Sign in"),
    ];
    for (reply, code, explanation) in cases {
        let user = User::new();
        let run = user.task(&[], [reply, say("never")]).exits(1);
        assert_has(&run.err, &[explanation, &run.model.url]);
        assert_eq!(user.logged_data("turn/end")[0]["reason"]["error"]["code"], code);
    }
}

#[test]
fn base_url_needs_no_key_and_gets_none() {
    let thinking = delta(json!({"reasoning": "let me look"})) + &read_call(Some(0), Some("c"), "a") + &ending("stop");
    let whole = json!({"choices": [{"message": {"content": "done"}, "finish_reason": "stop"}]});
    let server = Model::new([Reply::raw(thinking), Reply::raw(whole.to_string())]);
    let run = User::new().task(&["--base-url", &format!("{}/v1/", server.url), "--model", "any:7b"], []).ok();
    assert_eq!(run.out, "done\n");

    let request = server.last();
    assert_eq!((request.target.as_str(), request.header("authorization")), ("/v1/chat/completions", None));
    assert!(request.json()["model"] == "any:7b" && request.json().get("max_tokens").is_none());
    assert!(request.messages().iter().any(|message| message["reasoning"] == "let me look"), "{}", request.body);
}

#[test]
fn each_configured_provider_has_its_own_key_and_dialect() {
    let (mut user, server) = (User::new(), Model::answering(|_, _| say("ok")));
    user.set("GATEWAY_KEY", "gateway-secret");
    let providers = user.patch(&format!(
        "- id: llm-pi-ai
  config:
    providers:
      gateway:
        baseURL: {url}
        apiKeyEnv: GATEWAY_KEY
        headers: {{x-title: dsh}}
        compat: {{maxTokensField: max_completion_tokens}}
        models: [{{id: m, maxTokens: 9}}]
      keyless: {{baseURL: '{url}'}}
      claude: {{api: anthropic-messages}}
",
        url = server.url
    ));
    let run_with = |name: &str| {
        let choice = user.patch(&format!("- id: agent-default-model\n  config: {{provider: {name}, model: m}}\n"));
        user.task(&[&providers, &choice], [])
    };

    run_with("gateway").ok();
    let request = server.last();
    assert_eq!(
        [request.header("authorization"), request.header("x-title")],
        [Some("Bearer gateway-secret"), Some("dsh")]
    );
    assert_eq!(request.json()["max_completion_tokens"], 9);
    run_with("keyless").ok();
    assert_eq!(server.last().header("authorization"), None);
    assert_has(&run_with("claude").exits(1).err, &["claude", "needs a baseURL"]);
    assert_has(&run_with("gatewya").exits(1).err, &["gatewya", "deepseek-official, gateway, keyless"]);
}
