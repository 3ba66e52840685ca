//! Goals: their tools, their rounds and `/goal`.

use crate::commands::{enter, seam_client};
use crate::support::*;
use rustix::process::Signal;

/// A placeholder for the goal's id, which a script can't know beforehand.
const ID: &str = "GOAL_ID";

fn model(script: impl IntoIterator<Item = Reply>) -> Model {
    let script = Vec::from_iter(script);
    Model::answering(move |count, request| {
        let Some(reply) = script.get(count) else { return failure(400, "the script has ended") };
        let is_id = |word: &&str| word.starts_with("goal-") && word.len() == 41;
        let id = request.body.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').rfind(is_id).unwrap_or(ID);
        let body = String::from_utf8(reply.parts.concat()).unwrap().replace(ID, id);
        Reply { parts: vec![body.into()], ..reply.clone() }
    })
}

fn start_run(user: &User, flags: &[&str], line: &str, script: impl IntoIterator<Item = Reply>) -> Running {
    user.start(model(script), &[&HEADLESS, flags, &[line]].concat())
}

fn create(rounds: u32) -> Reply {
    call("create_goal", json!({"objective": "ship it", "max_goal_rounds": rounds}))
}

fn update(revision: u32, action: &str, mut fields: Value) -> Reply {
    (fields["goal_id"], fields["revision"], fields["action"]) = (ID.into(), revision.into(), action.into());
    call("update_goal", fields)
}

fn operations(user: &User) -> Value {
    user.logged_data("goal/change").iter().map(|change| change["operation"].clone()).collect()
}

fn error_codes(user: &User) -> Value {
    user.logged_data("tool/result").iter().filter_map(|result| result["error"].get("code").cloned()).collect()
}

fn rounds(user: &User) -> Value {
    user.logged_data("user/message").iter().filter_map(|message| message["source"].get("round").cloned()).collect()
}

fn status(user: &User) -> String {
    enter(user, &["--continue"], "/goal", []).ok().out
}

#[test]
fn rounds_follow_each_other_until_the_model_completes_the_goal() {
    let user = User::new();
    let get = || call("get_goal", json!({}));
    // Some models fill in every parameter.
    let complete = update(1, "complete", json!({"objective": "", "max_goal_rounds": 0, "blocked_reason": ""}));
    let script = [get(), create(0), say("set"), say("one"), get(), complete, say("shipped")];
    let run = start_run(&user, &[], "see it through", script).finish().ok();
    assert_eq!(
        (&*run.out, rounds(&user), operations(&user)),
        ("shipped\n", json!([1, 2]), json!(["create", "complete"]))
    );

    let results: Vec<Value> = run.results().iter().map(|result| serde_json::from_str(result).unwrap()).collect();
    let goal = json!({
        "id": results[1]["goal"]["id"], "revision": 1, "objective": "ship it", "phase": "active", "maxGoalRounds": 256,
        "roundsStarted": 2,
    });
    assert_eq!((&results[0], &results[2]), (&json!({"goal": null}), &json!({"goal": goal, "activation": "armed"})));
    assert_has(run.last_request().texts("user").last().unwrap(), &["No more rounds"]);
}

#[test]
fn a_round_can_neither_extend_its_goal_nor_give_up_early() {
    let user = User::new();
    let blocked = || update(1, "blocked", json!({"blocked_reason": "no key"}));
    let first =
        [create(9), update(1, "edit", json!({"max_goal_rounds": 999})), update(1, "pause", json!({})), blocked()];
    let later = [say("one"), say("two"), update(7, "complete", json!({})), blocked(), say("stuck")];
    assert_eq!(start_run(&user, &[], "/goal ship it", first.into_iter().chain(later)).finish().ok().out, "stuck\n");
    let refused = "GOAL_TOOL_AUTHORITY_REQUIRED";
    assert_eq!(
        error_codes(&user),
        json!([refused, refused, refused, "GOAL_TOOL_BLOCK_THRESHOLD", "GOAL_STALE_REVISION"])
    );
    assert_eq!(status(&user), "Goal: ship it\nState: blocked (no key)\nRounds: 3 of 256\n");
}

#[test]
fn the_round_limit_blocks_a_goal_until_the_user_has_it_raised() {
    let user = User::new();
    let run = start_run(&user, &[], "go", [create(2), create(2), say("set"), say("one"), say("two")]).finish().ok();
    assert_eq!((&*run.out, error_codes(&user)), ("two\n", json!(["GOAL_ALREADY_EXISTS"])));
    assert_has(&run.err, &["blocked", "2 rounds"]);
    assert_eq!(user.logged_data("goal/change")[1]["goal"]["blockedReason"]["code"], "round-limit");
    assert_has(&enter(&user, &["--continue"], "/goal resume", []).exits(1).err, &["raise its limit"]);

    let script =
        [update(2, "edit", json!({"max_goal_rounds": 3})), update(3, "resume", json!({})), say("on"), say("three")];
    assert_eq!(start_run(&user, &["--continue"], "one more", script).finish().ok().out, "three\n");
    assert_eq!(
        (rounds(&user), operations(&user)),
        (json!([1, 2, 3]), json!(["create", "block", "edit", "resume", "block"]))
    );
}

#[test]
fn an_interrupt_or_a_limit_pauses_the_goal_and_the_command_changes_it() {
    let user = User::new();
    let running = start_run(&user, &[], "/goal ship it", [say("one"), Reply::raw("").then(Then::Stall)]);
    running.wait_for_requests(2);
    running.signal(Signal::INT);
    running.finish().exits(130);
    let edited = enter(&user, &["--continue"], "/goal edit ship \"all\"", []).ok();
    assert_eq!(edited.out, "Goal: ship \"all\"\nState: paused\nRounds: 2 of 256\n");

    let run = enter(&user, &["--continue", "--max-steps", "1"], "/goal resume", [say("three")]).exits(3);
    assert_has(run.last_request().texts("user").last().unwrap(), &["Round 3 of", r#""ship \"all\"""#]);
    assert_has(&enter(&user, &["--continue"], "/goal clear", []).ok().out, &["no goal"]);
    assert_eq!(operations(&user), json!(["create", "pause", "edit", "resume", "pause", "clear"]));
    assert_has(&enter(&user, &["--continue"], "/goal pause", []).exits(1).err, &["no goal"]);
}

#[test]
fn a_failed_round_ends_the_run_and_a_resumed_session_starts_no_round() {
    let user = User::new();
    assert_eq!(enter(&user, &[], "/goal ship it", [failure(401, "bad key")]).exits(1).model.requests().len(), 1);
    assert_eq!(user.task(&["--continue"], [say("only this")]).ok().model.requests().len(), 1);
    assert_has(&status(&user), &["active, waiting for /goal resume", "Rounds: 1 of"]);
}

#[test]
fn a_plugin_can_set_and_pause_a_goal() {
    let user = User::new();
    let patches = [seam_client(&user, json!({})), user.patch("- {id: goal, config: {defaultMaxGoalRounds: 7}}")];
    let run = user.task(&[&patches[0], &patches[1]], [call("park_goal", json!({})), say("ok")]).ok();
    assert_eq!(run.results(), ["revision 2 of up to 7 rounds, armed: false"]);
}
