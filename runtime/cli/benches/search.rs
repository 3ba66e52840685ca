//! Times `grep` and `glob` on 50,000 files, as whole steps of the real binary, against `rg` from the `PATH`.

mod measure;
#[path = "../../../tests/e2e/support/mod.rs"]
#[allow(unused_imports, reason = "the tests use the rest")]
mod support;

use measure::median;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use support::*;

const FILES: usize = 50_000;
const RUNS: usize = 11;

fn time_tool(user: &User, tool: &'static str, pattern: &'static str, expected: &str) -> Duration {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let times = asked.clone();
    let model = Model::answering(move |step, _| {
        times.lock().unwrap().push(Instant::now());
        if step < RUNS { call(tool, json!({"pattern": pattern})) } else { say("ok") }
    });
    user.start_task(&[], model).finish().ok().results().iter().for_each(|result| assert_has(result, &[expected]));
    median(asked.lock().unwrap().windows(2).map(|pair| pair[1] - pair[0]))
}

fn time_ripgrep(user: &User, arguments: &[&str]) -> Duration {
    let once = |_| {
        let began = Instant::now();
        let ran = Command::new("rg").args(arguments).current_dir(&user.ws).stdin(Stdio::null()).output();
        assert!(ran.expect("rg is installed").status.success());
        began.elapsed()
    };
    median((0..RUNS).map(once))
}

fn main() {
    let mut user = User::new();
    user.checks_invariants = false;
    let filler = "let value = compute(first, second);\n".repeat(60);
    for n in 0..FILES {
        user.file(
            format!("{}/{}/{n}.rs", n % 50, n % 1000),
            format!("{filler}{}", if n % 500 == 0 { "needle\n" } else { "" }),
        );
    }
    for (tool, pattern, expected, arguments) in [
        ("grep", "need.e", "Found 100 matches", &["-n", "need.e"][..]),
        ("glob", "**/*", "0/0/0.rs", &["--files", "-uu", "--sort", "modified"]),
    ] {
        let (ours, theirs) = (time_tool(&user, tool, pattern, expected), time_ripgrep(&user, arguments));
        println!("{tool}: {ours:.0?}; rg: {theirs:.0?}; ratio {:.2}", ours.div_duration_f64(theirs));
    }
}
