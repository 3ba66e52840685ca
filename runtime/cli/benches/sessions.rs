//! Times resuming a long session and listing many, each at two sizes, through the real binary.

#[path = "../../../tests/e2e/support/mod.rs"]
#[allow(unused_imports, reason = "the tests use the rest")]
mod support;

use std::sync::mpsc;
use std::time::{Duration, Instant};
use support::logs::Log;
use support::{Model, User, say};

const RUNS: usize = 7;
const PROJECTS: usize = 50;

fn user() -> User {
    let mut user = User::new();
    user.checks_invariants = false;
    user
}

fn median(mut measure: impl FnMut() -> Duration) -> Duration {
    let mut times: Vec<_> = (0..RUNS).map(|_| measure()).collect();
    times.sort();
    times[RUNS / 2]
}

/// Times the span from the start of the process until the model has the whole first request. Each step is a streamed
/// sentence, a call and its result, in a frame of its own.
fn resume(steps: usize) -> Duration {
    let user = user();
    let mut log = Log::new(&user, "session-long");
    log.start_turn("read everything");
    for step in 1..steps {
        let id = format!("call_{step}");
        log.reply("Next I will read the following file of the project.", &[&id]).call(&id);
        log.result(&id, &format!("the lines of file {step}\n").repeat(4)).end_step().end_batch();
    }
    let bytes = log.answer("All read.").parts(true).concat();
    // Compaction is off, so that even the longest history is sent whole.
    let no_compaction = user.patch("- {id: compaction-basic, disabled: true}\n- {id: command-compact, disabled: true}");
    median(|| {
        log.store_bytes(&user, true, &bytes);
        let (asked, when) = mpsc::channel();
        let model = Model::answering(move |_, _| {
            asked.send(Instant::now()).unwrap();
            say("done")
        });
        let began = Instant::now();
        let run = user.start_task(&[&no_compaction, "--resume", "session-long"], model).finish().ok();
        assert_eq!(run.results().len(), steps - 1);
        when.recv().unwrap() - began
    })
}

/// Times the process from its start to its end, with the logs in the page cache.
fn list(sessions: usize) -> Duration {
    let user = user();
    for number in 0..sessions {
        let mut log = Log::of_turns(&user, &format!("session-{number:036}"), 1);
        log.header["cwd"] = format!("/projects/{}", number % PROJECTS).into();
        log.store(&user);
    }
    median(|| {
        let began = Instant::now();
        let listed = user.command(&Model::new([]), &["sessions", "list", "--all", "--json"]).output().unwrap();
        let took = began.elapsed();
        assert_eq!(String::from_utf8_lossy(&listed.stdout).lines().count(), sessions);
        took
    })
}

fn main() {
    for steps in [1, 2_000, 20_000] {
        println!("resume of {steps} steps: median {:.2?}", resume(steps));
    }
    for sessions in [1, 10_000, 100_000] {
        println!("list of {sessions} sessions: median {:.2?}", list(sessions));
    }
}
