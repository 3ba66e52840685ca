//! Times resuming a long session and listing many, each at two sizes, through the real binary.

mod measure;
#[path = "../../../tests/e2e/support/mod.rs"]
#[allow(unused_imports, reason = "the tests use the rest")]
mod support;

use measure::{median, start};
use std::time::{Duration, Instant};
use support::logs::Log;
use support::{Model, User};

const RUNS: usize = 7;
const PROJECTS: usize = 50;

fn user() -> User {
    let mut user = User::new();
    user.checks_invariants = false;
    user
}

/// Times the span from the start of the process until the model has the whole first request. Each step is a streamed
/// sentence, a call and its result, in a frame of its own. A compacted log has a summary in place of them all.
fn resume(steps: usize, is_compacted: bool) {
    let user = user();
    let mut log = Log::new(&user, "session-long");
    log.start_turn("read everything");
    for step in 1..steps {
        let id = format!("call_{step}");
        log.reply("Next I will read the following file of the project.", &[&id]).call(&id);
        log.result(&id, &format!("the lines of file {step}\n").repeat(4)).end_step().end_batch();
    }
    log.answer("All read.");
    if is_compacted {
        log.summarise("Everything was read.");
    }
    let bytes = log.parts(true).concat();
    // Otherwise compaction is off, so that even the longest history is sent whole.
    let off = "- {id: compaction-basic, disabled: true}\n- {id: command-compact, disabled: true}";
    let no_compaction = user.patch(if is_compacted { "[]" } else { off });
    let resume = |_| {
        log.store_bytes(&user, true, &bytes);
        start(&user, &[&no_compaction, "--resume", "session-long"])
    };
    let (time, peak) = median((0..RUNS).map(resume));
    let size = log.parts(false).concat().len();
    let kind = if is_compacted { "compacted " } else { "" };
    println!("resume of {steps} {kind}steps in {} MB: median {time:.2?}, {} MB", size >> 20, peak >> 10);
}

/// Times the process from its start to its end, with the logs in the page cache.
fn list(sessions: usize) -> Duration {
    let user = user();
    for number in 0..sessions {
        let mut log = Log::of_turns(&user, &format!("session-{number:036}"), 1);
        log.header["cwd"] = format!("/projects/{}", number % PROJECTS).into();
        log.store(&user);
    }
    median((0..RUNS).map(|_| {
        let began = Instant::now();
        let listed = user.command(&Model::new([]), &["sessions", "list", "--all", "--json"]).output().unwrap();
        let took = began.elapsed();
        assert_eq!(String::from_utf8_lossy(&listed.stdout).lines().count(), sessions);
        took
    }))
}

fn main() {
    for (steps, is_compacted) in [(1, false), (2_000, false), (20_000, false), (20_000, true)] {
        resume(steps, is_compacted);
    }
    for sessions in [1, 10_000, 100_000] {
        println!("list of {sessions} sessions: median {:.2?}", list(sessions));
    }
}
