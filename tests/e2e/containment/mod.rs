//! Misbehaving guests beside a working task. Each test's name starts with that of its guest in
//! `tests/guests/misdeeds`.

mod audit;
mod grants;
mod lifecycle;
mod limits;
mod reach;
mod registries;

use crate::support::*;
use std::collections::VecDeque;
use std::process::Command;
use std::sync::Mutex;

/// The tool that most guests offer.
const MISDEED: &str = "misdeed";

/// A call that fills the time while a guest restarts.
const IDLE: &str = "echo idle";

type Step = (&'static str, Value);

fn misdeed(with: impl AsRef<str>) -> Step {
    (MISDEED, json!({"with": with.as_ref()}))
}

/// A step that a running guest answers with `behaved`.
fn behave() -> Step {
    (MISDEED, json!({"behave": true}))
}

fn command(line: &str) -> Step {
    ("bash", json!({"command": line}))
}

/// A row for a misbehaving guest, whose name is the row's id. It is optional unless `fields` says otherwise.
fn guest_row(guest: &str, mut fields: Value) -> Value {
    fields.as_object_mut().unwrap().entry("optional").or_insert(true.into());
    row(&format!("misdeeds/{guest}"), fields)
}

fn granted(guest: &str, grants: Value) -> Value {
    guest_row(guest, json!({"grants": grants}))
}

struct Outcome {
    run: Run,
    /// One tool result for each step.
    results: Vec<String>,
}

/// Runs the steps beside `row`, and checks that the task then still gets its work done.
#[track_caller]
fn run_with_row(user: &User, row: Value, steps: &[Step]) -> Outcome {
    run_with_flags(user, &[&user.patch(&insert(&[row]))], steps)
}

#[track_caller]
fn run_with_flags(user: &User, flags: &[&str], steps: &[Step]) -> Outcome {
    let work = command("echo work >> work.txt");
    let queue = Mutex::new(VecDeque::from_iter(steps.iter().cloned().chain([work])));
    let model = Model::answering(move |count, request| {
        let mut queue = queue.lock().unwrap();
        match queue.pop_front_if(|(tool, _)| request.tools().iter().any(|offered| offered == tool)) {
            Some((tool, arguments)) => call(tool, arguments),
            None if queue.is_empty() => say("done"),
            None if count < 200 => bash(IDLE),
            None => failure(400, "the next step's tool was never offered"),
        }
    });
    let run = user.start_task(flags, model).finish().ok();
    let done = user.ws.join("work.txt");
    assert_eq!(std::fs::read_to_string(&done).ok().as_deref(), Some("work\n"), "{:?}\n{}", run.results(), run.err);
    std::fs::remove_file(done).unwrap();
    assert_eq!(run.out, "done\n");
    run.last_request().assert_paired();
    let results = run.results().into_iter().filter(|result| result.trim() != "idle").take(steps.len()).collect();
    Outcome { run, results }
}

/// Asserts that the row never starts: a warning names it and says why, and its tool is never offered.
#[track_caller]
fn assert_skipped(user: &User, row: Value, why: &[&str]) -> Run {
    let named = format!("row \"{}\"", row["id"].as_str().unwrap());
    let Outcome { run, .. } = run_with_row(user, row, &[]);
    assert_has(&run.err, &[&["warning: skipping", &named], why].concat());
    assert!(run.model.requests().iter().all(|request| !request.tools().contains(&MISDEED.into())));
    run
}

#[test]
fn every_guest_has_a_test() {
    let listed = Command::new(std::env::args().next().unwrap()).args(["--list", "containment::"]).output().unwrap();
    let listed = String::from_utf8(listed.stdout).unwrap();
    let is_tested = |guest: &String| listed.contains(&format!("::{}_", guest.replace('-', "_")));
    let untested: Vec<_> = guests("misdeeds").into_keys().filter(|guest| !is_tested(guest)).collect();
    assert!(untested.is_empty(), "no test's name starts with {untested:?}");
}
