//! Measures the time that dsh adds to a model that answers at once: starting, each step, and a long reply. Linux only.

#[path = "../../../tests/e2e/support/mod.rs"]
#[allow(unused_imports, reason = "the tests use the rest")]
mod support;

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;
use support::workload::peak_mb;
use support::{Model, Reply, User, bash, call, delta, ending, json, say};

const RUNS: usize = 5;
const DELTAS: usize = 50_000;

/// The reply at each step.
type Script = fn(usize) -> Reply;

/// Each workload's name, its number of tool steps, and its script.
const WORKLOADS: [(&str, usize, Script); 4] = [
    ("start", 0, read),
    ("shell", 50, |step| bash(&format!("echo {step}"))),
    ("read", 200, read),
    ("long", 2000, read),
];

fn read(step: usize) -> Reply {
    call("read", json!({"file_path": format!("{step}.txt")}))
}

/// Gives the milliseconds that the run and one step took, and the peak memory at the last request.
fn measure(user: &User, replies: Arc<Vec<Reply>>) -> [f64; 3] {
    let (pid, seen) = (Arc::new(OnceLock::new()), Arc::new(Mutex::new((Vec::new(), 0.0))));
    let (running_pid, noted, steps) = (pid.clone(), seen.clone(), replies.len() - 1);
    let model = Model::without_bodies(move |count, _| {
        let (times, peak) = &mut *noted.lock().unwrap();
        times.push(Instant::now());
        *peak = if count == steps { peak_mb(*running_pid.wait()).unwrap() } else { 0.0 };
        replies[count].clone()
    });
    let began = Instant::now();
    let mut running = user.start_task(&[], model);
    pid.set(running.child.id()).unwrap();
    running.child.wait().unwrap();
    let wall = began.elapsed();
    assert!(running.finish().ok().out.ends_with("finished\n"));
    let (times, peak) = &*seen.lock().unwrap();
    let step = (times[steps] - times[0]) / steps.max(1) as u32;
    [wall.as_secs_f64() * 1000.0, step.as_secs_f64() * 1000.0, *peak]
}

fn main() {
    let mut user = User::new();
    user.checks_invariants = false;
    (0..2000).for_each(|step| _ = user.file(format!("{step}.txt"), "a line of ordinary source text\n".repeat(16)));
    let stream =
        delta(json!({"content": "word "})).repeat(DELTAS) + &delta(json!({"content": "finished"})) + &ending("stop");
    let scripts =
        WORKLOADS.map(|(name, steps, reply)| (name, (0..steps).map(reply).chain([say("finished")]).collect()));
    for (name, replies) in scripts.into_iter().chain([("stream", vec![Reply::raw(stream)])]) {
        let replies = Arc::new(replies);
        let runs: Vec<_> = (0..RUNS).map(|_| measure(&user, replies.clone())).collect();
        let [wall, step, peak] = [0, 1, 2].map(|figure| {
            let mut values: Vec<_> = runs.iter().map(|run| run[figure]).collect();
            *values.select_nth_unstable_by(RUNS / 2, f64::total_cmp).1
        });
        println!("{name:6} {wall:8.0} ms {step:7.2} ms a step {peak:6.1} MB");
    }
}
