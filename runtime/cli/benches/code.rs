//! Measures the time that `run_code` adds to a tool call, through the real binary and as the model's server sees it.

#[path = "../../../tests/e2e/support/mod.rs"]
#[allow(unused_imports, reason = "the tests use the rest")]
mod support;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use support::*;

const STEPS: usize = 200;

/// The time of each step that makes this call, from one request to the next.
fn steps(
    user: &User,
    count: usize,
    tool: &'static str,
    arguments: impl Fn(usize) -> Value + Send + Sync + 'static,
) -> Vec<Duration> {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let times = asked.clone();
    let model = Model::answering(move |step, _| {
        times.lock().unwrap().push(Instant::now());
        if step < count { call(tool, arguments(step)) } else { say("ok") }
    });
    let results = user.start_task(&[], model).finish().ok().results();
    assert!(results.len() == count && results.iter().all(|result| result.contains("needle")), "{results:?}");
    asked.lock().unwrap().windows(2).map(|pair| pair[1] - pair[0]).collect()
}

fn print_summary(name: &str, mut times: Vec<Duration>) -> Duration {
    let first = times[0];
    times.sort();
    let (median, slow) = (times[times.len() / 2], times[times.len() * 99 / 100]);
    println!("{name}: median {median:.1?}, 99th percentile {slow:.1?}, first in its process {first:.1?}");
    median
}

fn main() {
    let mut user = User::new();
    let cache = user.root.join("cold-cache").display().to_string();
    user.set("DSH_TOOLS_MODE", "both").set("XDG_CACHE_HOME", cache);
    // Each step reads its own file, so that no step repeats the one before.
    (0..STEPS).for_each(|step| _ = user.file(step.to_string(), "needle"));
    let read = |step: usize| json!({"file_path": step.to_string()});
    let program =
        move |step| json!({"code": format!("const file: unknown = await tools.read({}); return file", read(step))});

    println!("first use, which compiles the engine: {:.1?}", steps(&user, 1, "run_code", program)[0]);
    let direct = print_summary("a step that calls read", steps(&user, STEPS, "read", read));
    let nested = print_summary("a step that calls read from run_code", steps(&user, STEPS, "run_code", program));
    println!("run_code adds {:.1?}", nested.saturating_sub(direct));
}
