//! Replies that are not what they seem, and servers that are down for a while.

use crate::support::*;

const QUICK: &str = "- {id: llm-deepseek, config: {retryPolicy: {backoff: {initialDelayMs: 1, maxDelayMs: 1}}}}";
const MARKUP: &str = "<tool_call>\n{\"name\": \"bash\", \"arguments\": {\"command\": \"touch ran\"}}\n</tool_call>";

fn cut_call() -> Reply {
    let function = json!({"name": "write", "arguments": r#"{"file_path": "ran", "content": "ha"#});
    Reply::raw(delta(json!({"tool_calls": [{"index": 0, "id": "c", "function": function}]})) + &ending("length"))
}

#[test]
fn text_between_think_tags_is_reasoning_and_goes_back_as_it_came() {
    let user = User::new();
    let deltas = ["<thi", "nk>a number</th", "ink>\n\n", "42"].map(|content| delta(json!({"content": content})));
    assert_eq!(user.task(&[], [Reply::raw(deltas.concat() + &ending("stop"))]).ok().out, "42\n");
    let later = user.task(&["--continue"], [say("Write <think> first.")]).ok();
    assert_eq!(later.last_request().texts("assistant"), ["<think>a number</think>\n\n42"]);
    assert_eq!(later.out, "Write <think> first.\n");
}

#[test]
fn a_call_that_was_cut_off_or_written_as_text_gets_two_more_tries() {
    for (lost, advice, failure) in
        [(cut_call(), "smaller calls", "token limit"), (say(MARKUP), "as plain text", "TOOL_CALL_AS_TEXT")]
    {
        let user = User::new();
        let script = [lost.clone(), lost.clone(), bash("true"), lost.clone(), say("done")];
        let run = user.task(&[], script).ok();
        assert_has(run.last_request().texts("user").last().unwrap(), &["none of its calls ran", advice]);
        assert_eq!(run.out, "done\n");

        let run = user.task(&[], vec![lost; 3]).exits(1);
        assert_has(&run.err, &[failure]);
        assert!(!user.ws.join("ran").exists());
    }
}

#[test]
fn an_outage_gets_many_more_retries_than_other_failures() {
    let user = User::new();
    let (patch, dropped) = (user.patch(QUICK), Reply::raw("").then(Then::Cut));
    let outage = [failure(503, "overloaded"), failure(429, "slow down"), dropped.clone()].into_iter().cycle().take(36);
    user.task(&[&patch], outage.chain([say("ok")])).ok();
    assert_eq!(user.task(&[&patch], vec![failure(500, "broken"); 99]).exits(1).model.requests().len(), 41);
    assert_eq!(user.task(&[&patch], vec![dropped; 99]).exits(1).model.requests().len(), 6);
}

#[test]
fn an_address_that_never_answered_is_soon_given_up() {
    let mut user = User::new();
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    user.set("DEEPSEEK_BASE_URL", format!("http://{closed}"));
    assert_has(&user.task(&[&user.patch(QUICK)], []).exits(1).err, &["check the address"]);
    assert_eq!(user.logged_data("llm/retry").len(), 2);
}
