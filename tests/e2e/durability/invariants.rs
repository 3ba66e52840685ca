//! The invariants plugin, which checks every other test's run, can itself fail a run.

use super::*;
use crate::support::logs::Log;

#[test]
fn an_event_out_of_order_is_refused_with_its_whole_batch() {
    let user = User::new();
    Log::new(&user, "bad").push(json!({"type": "turn/start", "data": {"turn": 2}})).store(&user);
    let start_turn = json!({"type": "turn/start", "data": {"turn": 1}});
    let start_step = |step: u32| json!({"type": "step/start", "data": {"turn": 1, "step": step}});
    let script = json!([
        {"resume": "bad"}, {"create": "s"}, {"append": ["s", [start_turn, start_step(2)]]},
        {"append": ["s", [start_turn, start_step(1)]]},
    ]);
    let answers = answers(&start(&user, stub_model(), json!([script])).finish_unchecked().ok()).remove(0);
    assert_summaries(&answers, "INVARIANT ok INVARIANT ok");
    assert_has(message(&answers[0]), &["event 0 of bad", "turn 1 is due"]);
    assert_has(message(&answers[2]), &["step 1 is due, not step 2"]);
}

#[test]
fn a_request_that_differs_from_the_log_is_refused_only_where_the_plugin_is_enabled() {
    let mut user = User::new();
    let patch = user.patch(&insert(&[row(
        "agent/unlogged-message",
        json!({"grants": {"call": ["llm"], "listen": ["llm/stream"]}}),
    )]));
    let run = user.start_task(&[&patch], stub_model()).finish_unchecked().exits(1);
    assert_has(&run.err, &["INVARIANT", "differs from its log in the messages"]);
    assert!(run.model.requests().is_empty());

    user.checks_invariants = false;
    assert_has(&user.task(&[&patch], [say("ok")]).ok().last_request().body, &["contraband"]);
}
