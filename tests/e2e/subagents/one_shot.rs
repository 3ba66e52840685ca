//! Children that answer once, and the providers.

use super::*;

#[test]
fn a_child_sees_only_its_prompt_and_its_answer_is_the_result() {
    let user = User::new();
    user.file("notes", "forty-two");
    let run = run_script(&user, &[], |who, step, _| match (who, step) {
        (ROOT, 0) => {
            calls(&[("subagent", foreground_task("reader")), ("subagent", json!({"description": "d", "prompt": " "}))])
        }
        (ROOT, _) => say("ok"),
        (_, 0) => call("read", json!({"file_path": "notes"})),
        _ => say("it is 42"),
    });
    assert_eq!(run.results()[0], "it is 42");
    assert_has(&run.results()[1], &["Error: ", "`prompt` is empty"]);
    let asked = last_request_of(&run, "reader");
    assert_has(&asked.body, &["forty-two", "You are a subagent"]);
    assert_lacks(&asked.body, "do the task");
    assert_eq!(asked.tools(), run.last_request().tools());

    let (root, child) = (Log::of(&user, ROOT), Log::of(&user, "reader"));
    let lineage = ["parentSession", "origin", "delegationDepth", "cwd"].map(|key| child.header[key].clone());
    assert_eq!(lineage, [json!(root.id()), json!("subagent"), json!(1), json!(user.ws)]);
    let descriptor = json!({"version": 2, "mode": "one-shot", "provider": "spawn", "label": "reader"});
    assert_eq!(child.data("subagent/descriptor"), [descriptor]);
    assert_eq!(user.session_logs().len(), 2);
}

#[test]
fn children_of_one_step_run_concurrently() {
    let run = run_script(&User::new(), &[], |who, step, current| match (who, step) {
        (ROOT, 0) => calls(&[("subagent", foreground_task("a")), ("subagent_fork", task("b"))]),
        (ROOT, _) => say("ok"),
        _ => say(&current.after("a", 0).after("b", 0).who),
    });
    assert_eq!(run.results(), ["a", "b"]);
}

#[test]
fn a_fork_sees_the_finished_turns_and_never_answers_with_them() {
    let user = User::new();
    user.task(&[], [say("the word is heron")]).ok();
    let run = run_script(&user, &["--continue"], |who, step, _| match (who, step) {
        (ROOT, 0) => bash("echo in-the-open-turn"),
        (ROOT, 1) => calls(&[("subagent_fork", task("echo")), ("subagent_fork", task("broken"))]),
        (ROOT, _) => say("ok"),
        ("echo", _) => say("still heron"),
        _ => failure(400, "no such model"),
    });
    let (asked, results) = (last_request_of(&run, "echo"), run.results());
    assert_eq!(asked.texts("assistant"), ["the word is heron"]);
    assert_lacks(&asked.body, "in-the-open-turn");
    assert_eq!(
        (asked.texts("system"), asked.tools()),
        (run.last_request().texts("system"), run.last_request().tools())
    );
    assert_eq!(results[1], "still heron");
    assert_has(&results[2], &["Error: the subagent failed", "no such model"]);
    assert_lacks(&results[2], "heron");
}

#[test]
fn a_child_that_fails_is_reported_with_its_partial_text() {
    let user = User::new();
    let no_retries = user.patch("- id: llm-deepseek\n  config: {retryPolicy: {maxRetries: 0}}\n");
    let run = run_script(&user, &[&no_retries], |who, step, current| match (who, step) {
        (ROOT, 0) => calls(&[
            ("subagent", foreground_task("cut")),
            ("subagent", foreground_task("long")),
            ("subagent", task("behind")),
        ]),
        (ROOT, _) => current.answer_once_received("(behind) failed", "ok"),
        ("long", _) => Reply::raw(delta(json!({"content": "a long story"})) + &ending("length")),
        _ => stall(&format!("half of {who}")).then(Then::End),
    });
    assert_has(&run.results()[0], &["Error: the subagent failed", "STREAM_CLOSED", "half of cut"]);
    assert_has(&run.results()[1], &["Error: ", "token limit", "a long story"]);
    assert_has(&run.last_request().texts("user").concat(), &["(behind) failed", "STREAM_CLOSED", "half of behind"]);
}

#[test]
fn at_the_depth_limit_the_tool_stays_and_fails() {
    let user = User::new();
    let descend = |who: &str, step, current: &AgentRequest| match step {
        0 => call("subagent", foreground_task(&(who.parse().unwrap_or(0) + 1).to_string())),
        _ => say(&format!("{who}: {}", current.request.texts("tool")[0])),
    };
    let run = run_script(&user, &[], descend);
    assert_has(&run.out, &["root: 1: 2: 3: Error: subagent depth 4 exceeds maxDepth 3"]);
    assert_eq!((user.session_logs().len(), &Log::of(&user, "3").header["delegationDepth"]), (4, &json!(3)));

    let run = run_script(&user, &[&tool_config(&user, "maxDepth: 0")], descend);
    assert_has(&run.out, &["root: Error: subagent depth 1 exceeds maxDepth 0"]);
    let run = run_script(&user, &[&tool_config(&user, "maxDepth: provider-managed")], descend);
    assert_has(&run.out, &["9: 10: ", "deeper than agents can nest"]);
}

#[test]
fn a_child_waits_for_its_own_background_children() {
    let run = run_script(&User::new(), &[], |who, step, current| match (who, step) {
        (ROOT, 0) => call("subagent", foreground_task("middle")),
        (ROOT, _) => say("ok"),
        ("middle", 0) => call("subagent", task("leaf")),
        ("middle", _) => current.answer_once_received("from the leaf", "the leaf has spoken"),
        _ => say(&format!("from the {}", current.after("middle", 1).who)),
    });
    assert_eq!(run.results(), ["the leaf has spoken"]);
}

#[test]
fn a_background_fork_is_a_job_that_the_run_waits_for() {
    let run = run_script(&User::new(), &[], |who, step, current| match (who, step) {
        (ROOT, 0) => call("subagent_fork", json!({"description": "d", "prompt": "job: a", "run_in_background": true})),
        (ROOT, _) if current.request.texts("tool").len() == 2 => say("ok"),
        (ROOT, _) if current.has_received("subagent-1") => call("job_output", json!({"job_id": "subagent-1"})),
        (ROOT, _) => say("waiting"),
        _ => say(&format!("answer of {}", current.after(ROOT, 1).who)),
    });
    assert_eq!((run.out.as_str(), run.results()[0].as_str()), ("ok\n", "started background subagent job subagent-1"));
    assert_has(&run.results()[1], &["answer of a"]);
}

#[test]
fn a_provider_gets_no_request_that_it_cannot_honour() {
    let user = User::new();
    let tool = |name: &str, mut config: Value| {
        config["toolName"] = name.into();
        config.as_object_mut().unwrap().entry("provider").or_insert("echo".into());
        let grants = json!({"call": ["jobs/launcher", "subagent/subagents", "subagent/continuable"]});
        json!({"id": name, "name": "@deepseek-ai/dsh-tool-subagent", "config": config, "grants": grants})
    };
    let tools = [
        tool("plain", json!({"maxDepth": "provider-managed"})),
        tool("limited", json!({})),
        tool("lasting", json!({"maxDepth": "provider-managed", "backgroundMode": "continuable"})),
        tool("misspelt", json!({"provider": "ecko"})),
    ];
    let wanted = ["plain", "limited", "lasting", "misspelt"].map(|name| (name, task(name)));
    let run =
        user.task(&[&delegator_patch(&user, &tools), "--permission", "read-only"], [calls(&wanted), say("ok")]).ok();
    assert_eq!(run.results()[0], "job: plain under read-only");
    assert_has(&run.results()[1], &["does not support a depth limit", "provider-managed"]);
    assert_has(&run.results()[3], &["no subagent provider `ecko`", "fork, spawn, echo"]);
    let codes: Vec<_> = user.logged_data("tool/result").iter().map(|result| result["error"]["code"].clone()).collect();
    assert_eq!(json!(codes), json!([null, "UNSUPPORTED_CAPABILITY", "UNSUPPORTED_CAPABILITY", "NO_PROVIDER"]));
    assert_has(&run.err, &["start plain", "end plain: completed"]);
    assert_eq!(run.err.matches("start ").count(), 1, "{}", run.err);
}

#[test]
fn an_output_schema_makes_the_child_return_a_value() {
    let user = User::new();
    let run = run_script(&user, &[&delegator_patch(&user, &[])], |who, step, _| {
        let counted = r#"{"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}"#;
        let ask = |provider, who, schema| {
            ("ask_for_value", json!({"provider": provider, "prompt": format!("job: {who}"), "schema": schema}))
        };
        match (who, step) {
            (ROOT, 0) => calls(&[
                ask("spawn", "careful", counted),
                ask("spawn", "chatty", counted),
                ask("spawn", "unborn", r#"{"type": "numeral"}"#),
                ask("echo", "unborn", counted),
            ]),
            ("careful", 0) => call("structured_output", json!({"n": "seven"})),
            ("careful", _) => call("structured_output", json!({"n": 7})),
            _ => say("seven, I think"),
        }
    });
    let results = run.results();
    assert_eq!(results[0], r#"completed {"n":7}"#);
    assert_has(&results[1], &["error ", "structured_output", "seven, I think"]);
    assert_eq!(results[2..], ["UNSUPPORTED_SCHEMA", "UNSUPPORTED_CAPABILITY"]);
    assert_eq!(user.session_logs().len(), 3);
}
