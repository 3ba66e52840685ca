//! Times what undo adds to a turn in a repository of 50,000 files, as whole runs of the real binary.

#[path = "../../../tests/e2e/support/mod.rs"]
#[allow(unused_imports, reason = "the tests use the rest")]
mod support;

use std::time::{Duration, Instant};
use support::*;

const FILES: usize = 50_000;
const RUNS: usize = 7;
const MAX_ADDED: Duration = Duration::from_millis(500);

fn time_turn(user: &User, flags: &[&str], reply: Reply) -> Duration {
    let began = Instant::now();
    assert_lacks(&user.task(flags, [reply, say("ok")]).ok().err, "Undo");
    began.elapsed()
}

/// The medians with and without the row `undo`, from runs that alternate.
fn compare(user: &User, reply: impl Fn() -> Reply) -> [Duration; 2] {
    let patches = [false, true].map(|is_off| user.patch(&format!("- {{id: undo, disabled: {is_off}}}")));
    let runs = Vec::from_iter((0..RUNS).map(|_| patches.each_ref().map(|patch| time_turn(user, &[patch], reply()))));
    [0, 1].map(|side| {
        let mut times = Vec::from_iter(runs.iter().map(|pair| pair[side]));
        times.sort();
        times[RUNS / 2]
    })
}

fn main() {
    let write = || bash("echo $RANDOM >> 0/0/0.rs");
    // This run compiles the store's plugin, if that is needed.
    time_turn(&User::new(), &[], bash("true"));

    let mut user = User::with_repository();
    user.checks_invariants = false;
    user.file(".gitignore", "target/\n*.log\n");
    for n in 0..FILES {
        let text = String::from_iter((0..60).map(|line| format!("let value = compute({n}, {line});\n")));
        user.file(format!("{}/{}/{n}.rs", n % 50, n % 1000), text);
    }
    println!("the first turn that writes: {:.0?}", time_turn(&user, &[], write()));
    let [with, without] = compare(&user, || call("read", json!({"file_path": "0/0/0.rs"})));
    println!("a turn that only reads: {with:.0?}; without undo: {without:.0?}");
    let [with, without] = compare(&user, write);
    let added = with.saturating_sub(without);
    println!("a later turn that writes: {with:.0?}; without undo: {without:.0?}; added: {added:.0?}");
    assert!(cfg!(debug_assertions) || added < MAX_ADDED, "undo adds more than {MAX_ADDED:?} to a turn");
}
