//! Continuable children within one run.

use super::*;
use rustix::process::Signal;

#[test]
fn a_report_wakes_the_parent_and_the_run_waits_for_the_end() {
    let user = User::new();
    let run = run_script(&user, &[], |who, step, current| match (who, step) {
        (ROOT, 0) => call("subagent", task("scout")),
        (ROOT, _) => current.answer_once_received("all found", "got it"),
        (_, 0) => call("report", json!({"output": format!("{} is halfway", current.after(ROOT, 1).who)})),
        _ => say(&format!("{}: all found", current.after(ROOT, 2).who)),
    });
    assert_eq!(run.out, "got it\n");
    assert!(!run.last_request().tools().contains(&"report".into()));
    let (root, child) = (Log::of(&user, ROOT), Log::of(&user, "scout"));
    assert_eq!(run.results(), [format!("started subagent {}", child.id())]);
    let received = root.data("user/message");
    let received: Vec<_> =
        received.iter().filter(|message| message["source"]["senderSessionId"] == child.id()).collect();
    assert_eq!(
        json!([received[0]["source"]["kind"], received[1]["source"]["kind"]]),
        json!(["subagent-report", "subagent-settled"])
    );
    assert_has(&received[0].to_string(), &["scout is halfway"]);
    assert_eq!((received.len(), child.turn_end_reasons()), (2, vec![json!("completed")]));
}

#[test]
fn a_quiet_report_waits_for_the_next_turn() {
    let user = User::new();
    let quiet = user.patch("- id: tool-subagent-report\n  config: {reportDelivery: quiet}\n");
    let run = run_script(&user, &[&quiet], |who, step, current| match (who, step) {
        (ROOT, 0) => call("subagent", task("scout")),
        (ROOT, _) => current.answer_once_received("all found", "got it"),
        (_, 0) => {
            // Only the root's log shows that it is idle, and nothing flushes that.
            current.after(ROOT, 1);
            bash("sleep 0.5")
        }
        (_, 1) => call("report", json!({"output": "halfway"})),
        (_, 2) => bash("true"),
        _ => say("all found"),
    });
    assert_has(&run.last_request().texts("user").concat(), &["halfway", "all found"]);
    assert_eq!(Log::of(&user, ROOT).turn_end_reasons().len(), 2);
}

#[test]
fn messages_queue_and_a_settled_child_is_loaded_again() {
    let user = User::new();
    let run = run_script(&user, &[], |who, step, current| match (who, step) {
        (ROOT, 0) => call("subagent", task("first")),
        (ROOT, 1) => follow_up(current.child(0), "second"),
        (ROOT, 2) => call("list_agents", json!({})),
        (ROOT, _) => match current.request.texts("tool").len() {
            3 if current.has_received("did second") => call("list_agents", json!({})),
            4 => follow_up(current.child(0), "third"),
            _ => current.answer_once_received("did third", "ok"),
        },
        _ => say(&format!("did {}", current.after(ROOT, 3).who)),
    });
    let (child, results) = (Log::of(&user, "first"), run.results());
    assert_eq!(results[2..4], ["running", "ready"].map(|status| format!("{} [{status}] — first", child.id())));
    assert_eq!(last_request_of(&run, "third").texts("assistant"), ["did first", "did second"]);
    assert_eq!(child.turn_end_reasons(), ["completed"; 3]);
    assert_eq!(run.last_request().texts("user").concat().matches("(first) finished").count(), 2);
}

#[test]
fn an_interrupt_ends_one_turn_and_keeps_the_queue() {
    let user = User::new();
    let run = run_script(&user, &[], |who, step, current| match (who, step) {
        (ROOT, 0) => call("subagent", task("stuck")),
        (ROOT, 1) => follow_up(current.after("stuck", 1).child(0), "queued"),
        (ROOT, 2) => calls(&[current.child(0), "nobody".into()].map(|id| ("interrupt_agent", json!({"agent_id": id})))),
        (ROOT, _) if current.has_received("was stopped") && current.request.texts("tool").len() == 4 => {
            follow_up(current.child(0), "last")
        }
        (ROOT, _) => current.answer_once_received("did last", "ok"),
        ("stuck", 0) => Reply { parts: [stall("so far so good").parts, bash("true").parts].concat(), ..say("") },
        ("stuck", _) => stall(""),
        _ => say(&format!("did {who}")),
    });
    assert_eq!(run.results()[3], "interrupt requested for agent nobody");
    assert_has(&run.last_request().texts("user").concat(), &["(stuck) was stopped", "so far so good", "queue: 1"]);
    assert_has(&last_request_of(&run, "last").body, &["did queued"]);
    assert_eq!(Log::of(&user, "stuck").turn_end_reasons(), ["aborted", "completed", "completed"]);
}

#[test]
fn ancestors_may_interrupt_but_only_the_parent_may_send() {
    let user = User::new();
    let run = run_script(&user, &[], |who, step, current| {
        let leaf = || current.request.texts("tool")[1].lines().nth(1).unwrap().split(' ').next().unwrap().to_string();
        match (who, step) {
            (ROOT, 0) => call("subagent", task("middle")),
            (ROOT, 1) => {
                current.after("leaf", 0);
                call("list_agents", json!({"scope": "descendants"}))
            }
            (ROOT, 2) => follow_up(leaf(), "stolen"),
            (ROOT, 3) => follow_up("nobody".into(), "lost"),
            (ROOT, 4) => call(
                "subagent",
                json!({"description": "d", "prompt": format!("job: {}", leaf()), "run_in_background": false}),
            ),
            (ROOT, 5) => call("interrupt_agent", json!({"agent_id": leaf()})),
            (ROOT, _) => current.answer_once_received("my leaf was stopped", "ok"),
            ("middle", 0) => call("subagent", task("leaf")),
            ("middle", _) => current.answer_once_received("(leaf) was stopped", "my leaf was stopped"),
            ("leaf", _) => stall(""),
            (stranger, 0) => call("interrupt_agent", json!({"agent_id": stranger})),
            _ => say(&current.request.texts("tool")[0]),
        }
    });
    let (results, middle, leaf) = (run.results(), Log::of(&user, "middle"), Log::of(&user, "leaf"));
    assert_has(
        &results[1],
        &["depth=1 — middle\n", &format!("{} [running] parent={} depth=2", leaf.id(), middle.id())],
    );
    assert_has(&results[2], &["Error: ", "not a subagent that you started"]);
    assert_has(&results[3], &["Error: there is no subagent nobody"]);
    assert_has(&results[4], &["Error: ", "not one of your subagents"]);
    assert_eq!((run.out.as_str(), leaf.turn_end_reasons()), ("ok\n", vec![json!("aborted")]));
}

#[test]
fn cancelling_the_root_ends_every_child_and_the_deepest_first() {
    const MARKER: &str = "600.71";
    let user = User::new();
    let model = scripted_model(|who, step, _| match (who, step) {
        (ROOT, 0) => calls(&[("subagent", task("middle")), ("subagent", foreground_task("awaited"))]),
        ("middle", 0) => call("subagent", task("leaf")),
        ("leaf", _) => bash(&format!("sleep {MARKER}")),
        _ => stall(""),
    });
    let running = user.start_task(&[&delegator_patch(&user, &[])], model);
    running.wait_for_requests(5);
    wait_for("the command", || lab::sleepers(MARKER) == 1);
    running.signal(Signal::INT);
    let run = running.finish().exits(130);
    assert_eq!((run.model.requests().len(), lab::sleepers(MARKER)), (5, 0));
    for who in [ROOT, "middle", "leaf", "awaited"] {
        assert_eq!(Log::of(&user, who).turn_end_reasons(), ["aborted"], "{who}");
    }
    let end_of = |who| run.err.find(&format!("end {who}: aborted")).expect(&run.err);
    assert!(end_of("leaf") < end_of("middle"), "{}", run.err);
    assert_has(&json!(Log::of(&user, ROOT).data("agent/inbox/spliced")).to_string(), &["(middle) was stopped"]);
}

#[test]
fn more_live_children_than_the_limit_are_refused() {
    let user = User::new();
    let run =
        run_script(&user, &[&user.patch("- id: subagent\n  config: {maxLive: 1}\n")], |who, step, current| {
            match (who, step) {
                (ROOT, 0) => call("subagent", task("a")),
                (ROOT, 1) => call("subagent", task("b")),
                (ROOT, _) => current.answer_once_received("did a", "ok"),
                _ => say(&format!("did {}", current.after(ROOT, 2).who)),
            }
        });
    assert_has(&run.results()[1], &["Error: ", "maxLive"]);
    assert_eq!(user.session_logs().len(), 2);
}
