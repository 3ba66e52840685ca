//! The reminder to a model that keeps making the same call.

use crate::support::*;

/// The indexes of the requests that end with a reminder.
fn reminded(run: &Run) -> Vec<usize> {
    let is_reminder = |message: Value| message["content"].as_str().unwrap().contains("repeated the same");
    let requests = run.model.requests().into_iter().enumerate();
    requests.filter(|(_, request)| is_reminder(request.messages().pop().unwrap())).map(|(index, _)| index).collect()
}

fn read(name: &str) -> Reply {
    call("read", json!({"file_path": name}))
}

#[test]
fn equal_calls_in_a_row_bring_reminders_even_if_they_fail() {
    let names = ["a", "a", "b", "a", "a", "a", "a", "a"];
    let run = User::new().task(&[], names.map(read).into_iter().chain([say("ok")])).ok();
    assert_eq!(reminded(&run), [6, 8]);
    assert_has(run.last_request().texts("user").last().unwrap(), &["read 5 times", r#"{"file_path":"a"}"#]);
    run.last_request().assert_paired();
}

#[test]
fn a_prompt_starts_the_count_again() {
    let user = User::new();
    let patch = user.patch("- {id: repeat-tool-reminder, config: {thresholds: [2]}}");
    user.task(&[&patch], [read("a"), say("ok")]).ok();
    assert_eq!(reminded(&user.task(&[&patch, "--continue"], [read("a"), read("a"), say("ok")]).ok()), [2]);
}
