//! The agent loop and the tool pipeline, with a guest that steers, cancels and judges.

use crate::support::*;

pub fn turn_controller(user: &User, config: Value, more: &str) -> String {
    let events = [
        "tools/pre-execute",
        "tools/guard",
        "tools/post-execute",
        "agent/created",
        "agent/pre-step",
        "agent/turn-stopping",
    ];
    let grants = json!({"call": ["agent/agents", "tools/scoping"], "listen": events});
    user.patch(&(insert(&[row("agent/turn-controller", json!({"config": config, "grants": grants}))]) + more))
}

fn run_with_director(user: &User, script: impl IntoIterator<Item = Reply>) -> Run {
    user.task(&[&turn_controller(user, json!({}), "")], script)
}

fn text(text: &str) -> Value {
    json!({"text": text})
}

fn endings(user: &User) -> Vec<Value> {
    user.logged_data("turn/end").iter().map(|end| end["reason"]["kind"].clone()).collect()
}

#[test]
fn bad_calls_are_error_results_and_the_turn_goes_on() {
    let bad = calls(&[
        ("read", json!("{\"file_path\": ")),
        ("nope", json!({})),
        ("read", json!({"file_path": 7})),
        ("read", json!("")),
    ]);
    let run = User::new().task(&[], [bad, say("ok")]).ok();
    for (result, why) in run.results().iter().zip([
        "not JSON",
        "no tool `nope`; the tools are ask_user_question, bash",
        "must be of type string",
        "is required",
    ]) {
        assert!(result.starts_with("Error: ") && result.contains(why), "{result}");
    }
    run.last_request().assert_paired();
}

#[test]
fn parallel_calls_overlap_up_to_the_limit_and_commit_in_model_order() {
    let user = User::new();
    let patch = turn_controller(&user, json!({}), "- {id: agent-loop, config: {maxParallelToolCalls: 2}}");
    // The first call outlasts the next three, which take turns in the other slot. Then `echo` runs alone.
    let meet = |quorum: u32| ("meet", json!({"quorum": quorum}));
    let run = user
        .task(&[&patch], [calls(&[meet(4), meet(2), meet(3), meet(1), ("echo", text("alone")), meet(5)]), say("ok")])
        .ok();
    let expected = [
        "quorum 4, company 0",
        "quorum 2, company 1",
        "quorum 3, company 1",
        "quorum 1, company 1",
        "alone",
        "quorum 5, company 0",
    ];
    assert_eq!(run.results(), expected);
}

#[test]
fn steering_joins_the_next_step_and_a_follow_up_gets_its_own_turn() {
    let user = User::new();
    let run = run_with_director(
        &user,
        [calls(&[("follow_up", text("later")), ("steer", text("now"))]), say("first"), say("second")],
    )
    .ok();
    let last_said: Vec<_> = run.model.requests().iter().map(|request| request.texts("user").pop().unwrap()).collect();
    assert_eq!(last_said[1..], ["now", "later"]);
    assert_eq!((&*run.out, endings(&user)), ("second\n", vec![json!("completed"); 2]));
    run.last_request().assert_paired();
}

#[test]
fn a_listener_can_keep_a_turn_going() {
    let user = User::new();
    let run = user
        .task(&[&turn_controller(&user, json!({"encore": "and check it"}), "")], [say("first"), say("checked")])
        .ok();
    assert_eq!((&*run.out, endings(&user).len(), user.logged_data("step/start").len()), ("checked\n", 1, 2));
}

#[test]
fn cancelling_answers_every_call_and_discards_the_inbox() {
    let user = User::new();
    let step =
        calls(&[("follow_up", text("later")), ("cancel", text("enough")), ("bash", json!({"command": "touch ran"}))]);
    assert_has(&run_with_director(&user, [step]).exits(1).err, &["a hook cancelled the turn: enough"]);
    let codes: Vec<_> = user.logged_data("tool/result").iter().map(|result| result["error"]["code"].clone()).collect();
    assert_eq!(codes, [Value::Null, json!("ABORTED"), json!("ABORTED_BEFORE_DISPATCH")]);
    assert_eq!(user.logged_data("agent/inbox/spliced").last().unwrap()["outcome"], "canceled");
    assert!(!user.ws.join("ran").exists() && endings(&user) == ["aborted"]);
}

#[test]
fn a_rejected_step_blocks_the_turn() {
    let user = User::new();
    assert_has(&run_with_director(&user, [call("steer", text("#reject"))]).exits(1).err, &["blocked"]);
    assert_eq!(endings(&user), ["blocked"]);
}

#[test]
fn each_stage_of_the_pipeline_can_change_the_result() {
    let cases = [
        ("#deny", "Error: denied by policy"),
        ("#ask", "Error: this call needs approval (it looks risky), and nobody could be asked"),
        ("#guard", "Error: stopped by a guard"),
        ("#break #redact", "Error: the policy broke"),
        ("#deny #redact", "redacted"),
        ("#block", "Error: blocked after the fact"),
        ("#revalue", "another"),
        ("#deny #revalue", "Error: a listener gave a value to a failed call"),
        ("#misvalue", "Error: the output of echo does not fit its schema: the value must be of type string"),
    ];
    let run = run_with_director(&User::new(), [calls(&cases.map(|(word, _)| ("echo", text(word)))), say("ok")]).ok();
    assert_eq!(run.results(), cases.map(|(_, result)| result));
}

#[test]
fn a_tool_that_outlasts_its_limit_times_out() {
    let run = run_with_director(&User::new(), [call("stall", json!({})), say("ok")]).ok();
    assert_has(&run.results()[0], &["Error: stall timed out after 20ms"]);
}

#[test]
fn a_tool_can_add_a_note_or_end_the_turn_but_not_break_it() {
    let user = User::new();
    let step =
        calls(&[("raw", json!({"value": "1"})), ("raw", json!({"meta": "{"})), ("raw", json!({"note": "by the way"}))]);
    let run = run_with_director(
        &user,
        [step, call("ungranted_raw", json!({"conclude": true})), call("raw", json!({"conclude": true}))],
    )
    .ok();
    assert_eq!(run.model.requests().len(), 3);
    assert_has(&run.results().join("\n"), &["does not fit its schema", "can't be logged"]);
    let note = user.logged_data("user/message").pop().unwrap();
    assert_eq!(
        (&note["content"][0]["text"], &note["source"]),
        (&json!("by the way"), &json!({"kind": "plugin", "plugin": "turn-controller"}))
    );
    assert_eq!(endings(&user), ["completed"]);
}

#[test]
fn a_restricted_tool_is_neither_offered_nor_run() {
    let user = User::new();
    let run = user.task(&[&turn_controller(&user, json!({"deny": ["bash"]}), "")], [bash("touch ran"), say("ok")]).ok();
    assert!(
        run.last_request().tools().contains(&"read".into()) && !run.last_request().tools().contains(&"bash".into())
    );
    assert!(run.results()[0].starts_with("Error: there is no tool `bash`") && !user.ws.join("ran").exists());
}

#[test]
fn what_does_not_change_is_logged_and_sent_once() {
    let user = User::new();
    let todos = json!([{"content": "look", "status": "in_progress"}]);
    let run = user.task(&[], [call("todo_write", json!({"todos": todos})), bash("true"), say("ok")]).ok();
    let counts =
        ["request/header", "request/context", "user/message"].map(|event_type| user.logged_data(event_type).len());
    assert_eq!((counts, &user.logged_data("todo/write")[0]["todos"]), ([1, 1, 2], &todos));
    let requests = run.model.requests();
    assert!(requests[2].messages().starts_with(&requests[1].messages()));
}

#[test]
fn the_persona_expands_its_variables_and_an_unknown_one_fails_the_turn() {
    let user = User::new();
    let persona = |text| {
        user.patch(&format!("- {{id: system-prompt, config: {{persona: '{text}', includeHarnessIdentity: false}}}}"))
    };
    let run = user.task(&[&persona("{{model}} in {{cwd}}"), "--model", "m"], [say("ok")]).ok();
    assert_eq!(run.last_request().texts("system"), [format!("m in {}", user.ws.display())]);
    assert_has(&user.task(&[&persona("{{nope}}")], []).exits(1).err, &["INVALID_PROMPT", "{{nope}}"]);
}

#[test]
fn no_policy_allows_what_another_denies_whatever_their_order() {
    let greeter = insert(&[row("agent/greeter", json!({"grants": {"listen": ["tools/pre-execute"]}}))]);
    for is_reversed in [false, true] {
        let user = User::new();
        let mut patches = [turn_controller(&user, json!({}), ""), user.patch(&greeter)];
        if is_reversed {
            patches.reverse();
        }
        let script = [calls(&["#allow rude", "#ask rude", "#allow"].map(|word| ("echo", text(word)))), say("ok")];
        let results = user.task(&[&patches[0], &patches[1]], script).ok().results();
        assert_eq!(results, ["Error: that is rude", "Error: that is rude", "#allow"]);
    }
}
