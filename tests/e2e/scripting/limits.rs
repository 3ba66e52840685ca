use super::*;

fn endless_model() -> Model {
    Model::answering(|count, _| bash(&format!("echo {count}")))
}

#[test]
fn steps_and_tokens_stop_before_the_next_request_and_the_session_goes_on() {
    // Each reply counts 110 tokens.
    for (flag, reason, steps) in [("--max-steps=2", "step-limit", 2), ("--token-budget=221", "token-limit", 3)] {
        let user = User::new();
        let run = user.start_task(&[flag, "--json"], endless_model()).finish().exits(3);
        let id = session_id(&run);
        assert_eq!((&result(&run)["reason"], &result(&run)["steps"]), (&json!(reason), &json!(steps)));
        assert_eq!(run.model.requests().len(), steps);
        assert_has(&run.err, &[&format!("--resume {id}")]);

        let resumed = user.task(&["--resume", &id, flag], [say("done")]).ok();
        resumed.last_request().assert_paired();
        assert_eq!((resumed.results().len(), &*resumed.out), (steps, "done\n"));
    }
}

#[test]
fn an_answer_in_the_last_request_allowed_is_a_success() {
    let flags = ["--max-steps=2", "--token-budget=111", "--timeout=1h"];
    assert_eq!(User::new().task(&flags, [bash("true"), say("done")]).ok().out, "done\n");
}

#[test]
fn retries_are_requests_too() {
    let model = Model::answering(|_, _| failure(503, "busy").header("retry-after", "0"));
    assert_eq!(User::new().start_task(&["--max-steps=2"], model).finish().exits(3).model.requests().len(), 2);
}

#[test]
fn a_budget_that_can_not_be_counted_says_so() {
    let silent = event(json!({"choices": [{"index": 0, "delta": {"content": "ok"}, "finish_reason": "stop"}]})) + DONE;
    assert_has(&User::new().task(&["--token-budget=5"], [Reply::raw(silent)]).ok().err, &["reports no usage"]);
}

#[test]
fn time_runs_out_in_a_reply_or_in_a_command() {
    for reply in [stalled_reply(), bash("sleep 600")] {
        let user = User::new();
        let run = user.task(&["--timeout", "1s", "--json"], [reply]).exits(3);
        assert_eq!(result(&run)["reason"], "time-limit");
        assert_eq!(user.logged_data("turn/end")[0]["reason"]["kind"], "aborted");
        user.task(&["--continue"], [say("ok")]).ok().last_request().assert_paired();
    }
}
