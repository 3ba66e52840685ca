//! The limits on a call's processes and memory.

use dsh_sandbox::{Exit, Limits};

use crate::lab::Lab;

scenarios!(a_call_past_a_limit_is_killed_and_told_why);

async fn a_call_past_a_limit_is_killed_and_told_why(mut lab: Lab) {
    lab.confinement.limits = Limits { processes: Some(40), memory_mb: Some(50) };
    for (script, why) in [
        ("for _ in $(seq 50); do sleep 1000 & done; wait", "more than 40 processes"),
        ("perl -e '$_ = q(x) x 100e6; sleep'", "more than 50 MB"),
    ] {
        let run = lab.run(script).await;
        assert!(run.exit == Exit::Signal(9) && run.stderr.contains(why), "{run:?}");
    }
    // Pages that are shared after a fork count once.
    lab.ok("perl -e '$_ = q(x) x 10e6; fork; fork; fork; sleep 1'").await;
}
