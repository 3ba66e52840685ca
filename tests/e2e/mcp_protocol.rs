//! The parts of MCP beyond a plain call, against a scripted server over HTTP.

use crate::support::*;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

fn answer(asked: &Value, result: Value) -> Reply {
    Reply::raw(event(json!({"jsonrpc": "2.0", "id": asked["id"], "result": result})))
}

fn result_of(asked: &Value) -> Value {
    let params = &asked["params"];
    match asked["method"].as_str().unwrap_or_default() {
        "initialize" | "server/discover" => json!({
            "protocolVersion": "2025-11-25", "instructions": "Amounts are in cents.",
            "capabilities": {"tools": {}, "resources": {}, "prompts": {}},
        }),
        "tools/list" => json!({"tools": [{"name": "look", "inputSchema": {"anyOf": [{"properties": {"id": {}}}]}}]}),
        "tools/call" => json!({"content": [{"type": "text", "text": "1 order"}], "structuredContent": {"id": 7731}}),
        "resources/list" => json!({"resources": [{"uri": "notes://style", "name": "style"}]}),
        "resources/read" => json!({"contents": [{"uri": params["uri"], "text": "Tabs are four wide."}]}),
        "prompts/list" => json!({"prompts": [{"name": "Triage", "arguments": [{"name": "ticket", "required": true}]}]}),
        "prompts/get" => json!({"messages": [{"content": {"type": "text", "text": params["arguments"]["ticket"]}}]}),
        _ => json!({}),
    }
}

/// Adds the server `s`. `special` answers the requests that it wants to, and gets null as the body of a GET.
pub fn serve(user: &User, special: impl Fn(&Value, &Request) -> Option<Reply> + Send + Sync + 'static) -> Model {
    let server = Model::answering(move |_, request| {
        let asked: Value = serde_json::from_str(&request.body).unwrap_or_default();
        special(&asked, request).unwrap_or_else(|| match asked.is_null() {
            true => failure(405, "no stream"),
            false => answer(&asked, result_of(&asked)),
        })
    });
    user.dsh(&["mcp", "add", "s", "--url", &server.url], []).ok();
    server
}

pub fn look() -> Reply {
    call("mcp__s__look", json!({}))
}

#[test]
fn instructions_data_resources_and_prompts_reach_the_model() {
    let user = User::new();
    let _server = serve(&user, |_, _| None);
    let read = call("mcp__s__read_resource", json!({"uri": "notes://style"}));
    let script = [look(), call("mcp__s__list_resources", json!({})), read, say("ok")];
    let run = user.dsh(&[&HEADLESS[..], &["/mcp__s__triage ticket T-41"]].concat(), script).ok();
    assert_eq!(run.results(), ["1 order\n{\"id\":7731}", "notes://style  style", "Tabs are four wide."]);
    assert_has(&run.last_request().texts("user").concat(), &["Amounts are in cents.", "ticket T-41"]);
    assert_lacks(&run.last_request().json()["tools"].to_string(), "anyOf");
}

#[test]
fn a_call_is_repeated_in_a_new_session_and_a_broken_answer_is_resumed() {
    static SESSIONS: AtomicUsize = AtomicUsize::new(0);
    static CALL: AtomicUsize = AtomicUsize::new(0);
    let user = User::new();
    let _server = serve(&user, |asked, request| match (asked["method"].as_str(), request.header("last-event-id")) {
        (Some("initialize"), _) => {
            Some(answer(asked, result_of(asked)).header("mcp-session-id", &SESSIONS.fetch_add(1, SeqCst).to_string()))
        }
        (Some("tools/call"), _) if request.header("mcp-session-id") == Some("0") => Some(failure(404, "forgotten")),
        (Some("tools/call"), _) => {
            CALL.store(asked["id"].as_u64().unwrap() as usize, SeqCst);
            Some(Reply::raw("id: e1\nretry: 1\ndata:\n\n"))
        }
        (None, Some("e1")) => {
            Some(answer(&json!({"id": CALL.load(SeqCst)}), json!({"content": [{"type": "text", "text": "resumed"}]})))
        }
        _ => None,
    });
    assert_eq!(user.task(&[], [look(), say("ok")]).ok().results(), ["resumed"]);
    assert_eq!(SESSIONS.load(SeqCst), 2);
}

#[test]
fn a_stateless_server_gets_the_version_and_the_method_with_each_request() {
    let user = User::new();
    let server = serve(&user, |asked, request| {
        let version = asked["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str();
        let is_current = version == Some("2026-07-28") && request.header("mcp-protocol-version") == version;
        (!is_current || request.header("mcp-method") != asked["method"].as_str()).then(|| failure(400, "wrong version"))
    });
    assert_has(&user.task(&[], [look(), say("ok")]).ok().results()[0], &["1 order"]);
    assert_eq!(server.last().header("mcp-name"), Some("look"));
}

#[test]
fn a_stateless_server_gets_the_answers_in_the_next_round() {
    let user = User::new();
    let _server = serve(&user, |asked, _| match (asked["method"].as_str()?, &asked["params"]) {
        ("initialize", _) => Some(failure(400, "wrong version")),
        ("tools/call", params) if params["requestState"] == "waiting" => {
            Some(answer(asked, json!({"content": [{"type": "text", "text": params["inputResponses"].to_string()}]})))
        }
        ("tools/call", _) => {
            let params = json!({"mode": "url", "message": "Pay.", "url": "https://bank.test@shop.test/pay"});
            let requests = json!({"pay": {"method": "elicitation/create", "params": params}});
            Some(answer(
                asked,
                json!({"resultType": "input_required", "inputRequests": requests, "requestState": "waiting"}),
            ))
        }
        _ => None,
    });
    let mut terminal =
        Terminal::start(&user, Model::new([look(), say("ok")]), &[&HEADLESS[..], &["pay"]].concat(), false);
    terminal.wait_for("A number, or your own words: ");
    terminal.press("2\n");
    let run = terminal.finish().ok();
    assert_has(&run.err, &["[MCP server s]", "this page at shop.test:"]);
    assert_eq!(run.results(), [r#"{"pay":{"action":"decline"}}"#]);
}
