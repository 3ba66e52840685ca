//! Reminders: their tools, and when they are delivered.

use crate::support::*;
use std::time::{SystemTime, UNIX_EPOCH};

const ENABLE: &str = "- {id: schedule, disabled: false}";

fn create(mut rule: Value) -> (&'static str, Value) {
    rule["prompt"] = "stand \"up\"\nnow".into();
    ("schedule_create", rule)
}

fn local(date: &str, time: &str, zone: &str) -> Value {
    json!({"at": {"date": date, "time": time, "time_zone": zone}})
}

fn list() -> Reply {
    call("schedule_list", json!({}))
}

fn last_result(run: &Run) -> Value {
    serde_json::from_str(run.results().last().unwrap()).unwrap()
}

fn wait_a_second() {
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis();
    let due = now() + 1000;
    wait_for("the reminder to fall due", || now() > due);
}

fn operations(user: &User) -> Value {
    user.logged_data("schedule/change").iter().map(|change| change["operation"].clone()).collect()
}

#[test]
fn reminders_are_opt_in_survive_a_restart_and_are_not_inherited_by_a_fork() {
    let user = User::new();
    let patch = user.patch(ENABLE);
    let rules = [
        local("2130-07-01", "09:00", "Europe/Paris"),
        json!({"every_seconds": 3600}),
        json!({"at": "2130-01-01T00:00:00+05:30"}),
    ];
    let run = user.task(&[&patch], [calls(&rules.map(create)), say("set")]).ok();
    assert_has(&run.err, &["a reminder is set for"]);

    let delete = |id: &str| ("schedule_delete", json!({"id": id}));
    let run =
        user.task(&[&patch, "--continue"], [calls(&[delete("schedule-2"), delete("nope")]), list(), say("ok")]).ok();
    assert_has(&run.results()[3], &[r#""deleted":true"#]);
    assert_has(&run.results()[4], &[r#""deleted":false"#]);
    let listed = last_result(&run);
    let due = listed.as_array().unwrap().iter().map(|one| json!([one["id"], one["scheduledAt"], one["state"]]));
    let expected = [
        ("schedule-1", "2130-07-01T07:00:00.000Z", "scheduled"),
        ("schedule-3", "2129-12-31T18:30:00.000Z", "scheduled"),
    ];
    assert_eq!(Value::from_iter(due), json!(expected));

    assert!(!user.task(&["--continue"], [say("ok")]).ok().last_request().tools().contains(&"schedule_list".into()));
    let log = user.session_logs().remove(0);
    let id = log.parent().unwrap().file_name().unwrap().to_str().unwrap();
    assert_eq!(last_result(&user.task(&[&patch, "--fork", id], [list(), say("ok")]).ok()), json!([]));
}

#[test]
fn an_invalid_rule_is_refused_and_logs_nothing() {
    let user = User::new();
    let cases = [
        (local("2130-03-26", "02:30", "Europe/Paris"), "skip"),
        (local("2130-07-01", "09:00", "Paris"), "invalid_time_zone"),
        (json!({"at": "2001-01-01T00:00:00Z"}), "not_future"),
        (json!({"every_seconds": 60}), "frequency_too_high"),
        (json!({"after_seconds": 5, "every_seconds": 300}), "invalid_selector"),
    ];
    let run = user.task(&[&user.patch(ENABLE)], [calls(&cases.clone().map(|(rule, _)| create(rule))), say("ok")]).ok();
    assert_eq!((run.results().len(), operations(&user)), (cases.len(), json!([])));
    run.results().iter().zip(cases).for_each(|(result, (_, why))| assert_has(result, &["Error: ", why]));
}

#[test]
fn a_reminder_due_during_a_turn_starts_the_next_turn_as_untrusted_text() {
    let user = User::new();
    let model = Model::answering(|count, _| match count {
        0 => calls(&[create(json!({"after_seconds": 1}))]),
        1 => {
            wait_a_second();
            say("set")
        }
        _ => say("time to stand up"),
    });
    let run = user.start_task(&[&user.patch(ENABLE)], model).finish().ok();
    assert_eq!((&*run.out, operations(&user)), ("time to stand up\n", json!(["create", "dispatch"])));
    assert_has(run.last_request().texts("user").last().unwrap(), &["untrusted", r#""stand \"up\"\nnow""#]);
    assert_eq!(user.logged_data("turn/end").len(), 2);
}

#[test]
fn a_reminder_that_fell_due_while_the_session_was_closed_goes_before_the_next_task() {
    let user = User::new();
    let patch = user.patch(ENABLE);
    user.task(&[&patch, "--max-steps", "1"], [calls(&[create(json!({"after_seconds": 1}))])]).exits(3);
    wait_a_second();
    let run = user.task(&[&patch, "--continue"], [say("reminded"), say("done")]).ok();
    assert_has(run.model.requests()[0].texts("user").last().unwrap(), &["Reminders are due"]);
    assert_eq!((&*run.out, operations(&user)), ("done\n", json!(["create", "dispatch"])));
}
