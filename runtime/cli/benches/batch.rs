//! Runs 1,000 tasks of five steps, 100 at once: first to the end, and then killed half-way and run again. The
//! benchmark fails above 500 MB, or if a task does not have exactly one result. Linux only.

#[path = "../../../tests/e2e/support/mod.rs"]
#[allow(unused_imports, reason = "the tests use the rest")]
mod support;

use rustix::process::Signal;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};
use support::workload::{five_steps, peak_mb};
use support::{Model, Running, User, json};

const TASKS: usize = 1000;
const LIMIT_MB: f64 = 500.0;

fn start(user: &User, out: &str) -> Running {
    let model = Model::without_bodies(|_, request| five_steps("task", request.texts("tool").len()));
    user.start(model, &["batch", "tasks.jsonl", "--jobs", "100", "--out", out])
}

fn results(user: &User, out: &str) -> String {
    std::fs::read_to_string(user.ws.join(out).join("results.jsonl")).unwrap_or_default()
}

/// Waits until the run has ended or has `enough` results, and gives its peak memory.
fn wait_for_results(user: &User, out: &str, running: &Running, enough: usize) -> f64 {
    let mut peak = 0.0;
    while let Some(now) = peak_mb(running.child.id()).filter(|_| results(user, out).lines().count() < enough) {
        peak = now;
        std::thread::sleep(Duration::from_millis(100));
    }
    peak
}

fn main() {
    let user = User::new();
    user.file("project/source.txt", (0..200).map(|n| format!("line {n} of a file that is read\n")).collect::<String>());
    user.file("tasks.jsonl", format!("{}\n", json!({"prompt": "go", "workspace": "project"})).repeat(TASKS));

    let (began, whole) = (Instant::now(), start(&user, "whole"));
    let peak = wait_for_results(&user, "whole", &whole, usize::MAX);
    whole.finish().ok();
    let time = began.elapsed();
    println!("{TASKS} tasks: {time:.1?}, {:.1} a second, peak memory {peak:.0} MB", TASKS as f64 / time.as_secs_f64());

    let killed = start(&user, "killed");
    wait_for_results(&user, "killed", &killed, TASKS / 2);
    killed.signal(Signal::KILL);
    killed.finish();
    println!("killed after {} results", results(&user, "killed").lines().count());
    start(&user, "killed").finish().ok();
    for out in ["whole", "killed"] {
        let lines = results(&user, out);
        let ids = BTreeSet::from_iter(lines.lines().map(|line| line.split(',').next()));
        assert_eq!((lines.lines().count(), ids.len()), (TASKS, TASKS));
        assert!(std::fs::read_to_string(user.ws.join(out).join("diffs/task-1.diff")).unwrap().contains("task.done"));
    }
    assert!(peak < LIMIT_MB, "that is over {LIMIT_MB} MB");
}
