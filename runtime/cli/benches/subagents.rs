//! Runs 200 subagents of five steps each against a scripted model, all live at once, and reports the time and the
//! peak memory of the `dsh` process. It fails above 300 MB. Linux only.

#[path = "../../../tests/e2e/support/mod.rs"]
#[allow(unused_imports, reason = "the tests use the rest")]
mod support;

use std::sync::{Arc, Barrier, OnceLock};
use std::time::Instant;
use support::workload::{five_steps, peak_mb};
use support::{Model, User, calls, json, say};

const CHILDREN: usize = 200;
const STEPS: usize = 5;
const LIMIT_MB: f64 = 300.0;

fn main() {
    let mut user = User::new();
    user.checks_invariants = false;
    user.file("source.txt", (0..200).map(|n| format!("line {n} of a file that is read\n")).collect::<String>());
    let (pid, peak) = (Arc::new(OnceLock::new()), Arc::new(OnceLock::new()));
    let (running_pid, last_peak, barrier) = (pid.clone(), peak.clone(), Barrier::new(CHILDREN));
    let model = Model::answering(move |count, request| {
        let messages = request.texts("user");
        if let Some(name) = messages.iter().find(|text| text.starts_with("child-")) {
            // No child goes on until all have asked, so that all of them hold a request open at every step.
            barrier.wait();
            return five_steps(name, request.texts("tool").len());
        }
        if count == 0 {
            let task = |n| ("subagent", json!({"description": "bench", "prompt": format!("child-{n}")}));
            return calls(&(0..CHILDREN).map(task).collect::<Vec<_>>());
        }
        if messages.iter().filter(|text| text.ends_with("child is done")).count() < CHILDREN {
            return say("waiting");
        }
        last_peak.set(peak_mb(*running_pid.wait()).unwrap()).unwrap();
        say("all done")
    });
    let began = Instant::now();
    let running = user.start_task(&[], model);
    pid.set(running.child.id()).unwrap();
    let run = running.finish().ok();
    let (time, peak) = (began.elapsed(), *peak.get().expect("the root heard from every child"));
    assert_eq!(run.out, "all done\n");
    assert!((0..CHILDREN).all(|n| user.ws.join(format!("child-{n}.done")).exists()));
    let requests = run.model.requests().len();
    println!("{CHILDREN} subagents of {STEPS} steps: {time:.2?}, {requests} requests, peak memory {peak:.1} MB");
    assert!(peak < LIMIT_MB, "that is over {LIMIT_MB} MB");
}
