//! `workflow` and `ralph`, with real subagents.

use crate::code_mode::user_in_mode;
use crate::support::*;
use rustix::process::Signal;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

fn workflow(script: &str) -> Reply {
    call("workflow", json!({"script": script, "meta": {"name": "test", "description": "d"}, "args": {"n": 3}}))
}

/// Returns a model that gives the root agent `steps` and then ends. `child` answers each subagent, given its prompt.
fn model(steps: Vec<Reply>, child: impl Fn(&str, &Request) -> Reply + Send + Sync + 'static) -> Model {
    Model::answering(move |_, request| match request.texts("user") {
        texts if texts.iter().any(|text| text.contains("do the task")) => {
            steps.get(request.texts("tool").len()).cloned().unwrap_or_else(|| say("ok"))
        }
        texts => {
            child(texts.iter().rfind(|text| text.starts_with('#') || text.contains("Objective:")).unwrap(), request)
        }
    })
}

fn echo(prompt: &str, _: &Request) -> Reply {
    match prompt {
        "#fail" => failure(400, "no"),
        "#stall" => Reply::raw("").then(Then::Stall),
        "#count" => call("structured_output", json!({"count": 7})),
        _ => say(&format!("<{}>", &prompt[1..])),
    }
}

/// Returns the name and the data of the `tool-workflow/` events in every session.
fn events(user: &User) -> Vec<(String, Value)> {
    let event =
        |line: Value| Some((line["type"].as_str()?.strip_prefix("tool-workflow/")?.into(), line["data"].clone()));
    user.session_logs().iter().flat_map(|log| logs::read(log)).filter_map(event).collect()
}

fn field(events: &[(String, Value)], name: &str, field: &str) -> Vec<Value> {
    events.iter().filter(|(other, _)| other == name).map(|(_, data)| data[field].clone()).collect()
}

#[test]
fn a_script_directs_agents_and_the_run_is_logged() {
    let user = user_in_mode("native");
    let script = "phase('one'); log('begun');
        const both = await parallel([() => agent('#a', {label: 'first'}), () => agent('#fail'), () => { throw 1 }]);
        phase('two');
        const piped = await pipeline(['x'], item => agent('#' + item), (previous, item, index) => previous + item + index);
        const schema = {type: 'object', properties: {count: {type: 'integer'}}, required: ['count']};
        return [both, piped, (await agent('#count', {schema, model: 'deepseek-v4-pro'})).count * args.n];";
    let run = user.start_task(&[], model(vec![workflow(script)], echo)).finish().ok();
    assert_has(&run.results()[0], &["Agents started: 4", r#"[["<a>",null,null],["<x>x0"],21]"#]);
    let chosen = run.model.requests().into_iter().filter(|request| request.json()["model"] == "deepseek-v4-pro");
    assert_eq!(Vec::from_iter(chosen.map(|request| request.body.contains("#count"))), [true]);

    let events = events(&user);
    assert_eq!((&*events[0].0, &*events.last().unwrap().0), ("run-start", "run-end"));
    assert_eq!(field(&events, "agent-start", "phase"), ["one", "one", "two", "two"]);
    assert!(field(&events, "agent-start", "label").contains(&"first".into()));
    let outcomes = field(&events, "agent-end", "outcome");
    assert_eq!((outcomes.len(), outcomes.iter().filter(|outcome| *outcome == "failed").count()), (4, 1));
    assert_eq!(field(&events, "log", "message"), ["begun"]);
    assert_eq!(field(&events, "run-end", "stopReason"), ["completed"]);
}

#[test]
fn agents_overlap_up_to_the_limit() {
    let user = user_in_mode("native");
    let (pair, working, peak) = (Barrier::new(2), AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let seen = peak.clone();
    let child = move |_: &str, _: &Request| {
        seen.fetch_max(working.fetch_add(1, SeqCst) + 1, SeqCst);
        pair.wait();
        working.fetch_sub(1, SeqCst);
        say("done")
    };
    let script = workflow("return (await pipeline([1, 2, 3, 4, 5, 6], n => agent('#' + n))).join()");
    let patch = user.patch("- {id: workflow-worker-thread, config: {maxConcurrentAgents: 2}}");
    let run = user.start_task(&[&patch], model(vec![script], child)).finish().ok();
    assert_has(&run.results()[0], &["done,done,done,done,done,done"]);
    assert_eq!(peak.load(SeqCst), 2);
}

#[test]
fn misuse_ends_the_run_whatever_the_script_catches() {
    let user = user_in_mode("native");
    let cases = [
        ("\nconst = 1", "(syntax, line 2)"),
        ("log('so far');\nthrow new Error('no')", "(exception, line 2): Error: no\nLogs:\nso far"),
        ("return 1n", "(invalid-output, line 1)"),
        ("\nfor (;;);", "(timeout, line 2): it computed for over 1000 ms"),
        ("return tools.bash({command: 'true'})", "ReferenceError"),
        ("try { await agent('') } catch {} return 1", "a prompt that is not blank"),
        ("return parallel([() => agent('#a', {effort: 1})])", "no option `effort`"),
        ("return agent('#a', {schema: {type: 'string'}})", "can't use this schema"),
        ("try { parallel([1]) } catch {} return 1", "parallel() takes functions"),
        ("return pipeline([1, 2, 3, 4], n => n)", "got 4 items, and takes 3 at most"),
        ("for (;;) try { await agent('#a') } catch {}", "can start 2 agents"),
    ];
    let limits = "{maxTotalAgents: 2, maxItemsPerCall: 3, syncTimeoutMs: 1000}";
    let patch = user.patch(&format!("- {{id: workflow-worker-thread, config: {limits}}}"));
    let blank = call("workflow", json!({"script": "", "meta": {"name": "", "description": "d"}}));
    let steps = cases.iter().map(|(script, _)| workflow(script)).chain([blank]).collect();
    let results = user.start_task(&[&patch], model(steps, echo)).finish().ok().results();
    for (result, (_, why)) in results.iter().zip(cases) {
        assert_has(result, &["Error: ", why]);
    }
    assert_has(&results[cases.len()], &["meta is invalid"]);
    assert_eq!(field(&events(&user), "run-end", "stopReason"), vec!["error"; cases.len()]);

    let patch = user.patch("- {id: workflow-worker-thread, config: {provider: absent}}");
    let run = user.start_task(&[&patch], model(vec![workflow("")], echo)).finish().ok();
    assert_has(&run.results()[0], &["there is no subagent provider `absent`"]);
}

#[test]
fn every_agent_gets_an_end_event_when_the_script_ends_or_the_user_interrupts() {
    let user = user_in_mode("native");
    let steps =
        vec![workflow("agent('#stall'); return agent('#a')"), workflow("await agent('#stall', {label: 'last'})")];
    let running = user.start_task(&[], model(steps, echo));
    let last_request_with =
        |text: &str| running.model.requests().iter().rposition(|request| request.texts("user").concat().contains(text));
    let is_second_step = |request: &Request| request.texts("tool").len() == 1;
    wait_for("the second script's agent", || {
        let second = running.model.requests().iter().position(is_second_step);
        second.is_some() && last_request_with("#stall") > second
    });
    running.signal(Signal::INT);
    running.finish().exits(130);
    let events = events(&user);
    assert_eq!(field(&events, "agent-end", "outcome"), ["completed", "cancelled", "cancelled"]);
    assert_eq!(field(&events, "run-end", "stopReason"), ["completed", "cancelled"]);
}

fn report(status: &str, summary: &str, [evidence, next]: [&[&str]; 2], blocker: &str) -> Reply {
    let report =
        json!({"status": status, "summary": summary, "evidence": evidence, "nextSteps": next, "blocker": blocker});
    call("structured_output", report)
}

#[test]
fn ralph_passes_on_only_the_last_report_until_it_ends() {
    let child = |prompt: &str, _: &Request| {
        let objective = prompt.split("Objective:\n").nth(1).unwrap().lines().next().unwrap();
        let round = prompt.split(' ').nth(3).unwrap();
        match (objective, round) {
            ("finish", "3") => report("complete", "all done", [&["tests pass"], &[]], ""),
            ("stick", _) => report("blocked", "stuck", [&[], &[]], "no key"),
            ("boast", _) => report("complete", "trust me", [&[" "], &[]], ""),
            ("ramble", _) => report("continue", &"x".repeat(20_000), [&[], &["more"]], ""),
            ("crash", "2") => failure(400, "no"),
            _ => report("continue", &format!("{objective} {round}"), [&[], &["more"]], ""),
        }
    };
    let cases: [(Value, &[&str]); 8] = [
        (json!({"objective": "finish"}), &["is complete", "Rounds: 3", "tests pass"]),
        (json!({"objective": "stick"}), &["is blocked", "Rounds: 1", "no key"]),
        (json!({"objective": "drag", "maxRounds": 2}), &["is budget-limited", "drag 2"]),
        (json!({"objective": "boast"}), &["Error: round 1 claimed to be complete, but gave no evidence"]),
        (json!({"objective": "ramble"}), &["Error: round 1 gave a report of over 16384 characters"]),
        (json!({"objective": "crash"}), &["Error: round 2 failed", "crash 1"]),
        (json!({"objective": "a", "maxRounds": 65}), &["Error: maxRounds must be from 1 to 64"]),
        (json!({"objective": " "}), &["Error: the objective is blank"]),
    ];
    let steps = cases.iter().map(|(arguments, _)| call("ralph", arguments.clone())).collect();
    let run = user_in_mode("native").start_task(&[], model(steps, child)).finish().ok();
    assert_eq!(run.results().len(), cases.len());
    run.results().iter().zip(cases).for_each(|(result, (_, parts))| assert_has(result, parts));
    let third = run.model.requests().into_iter().find(|request| request.body.contains("You are round 3")).unwrap();
    assert_has(&third.body, &["finish 2"]);
    assert_lacks(&third.body, "finish 1");
}
