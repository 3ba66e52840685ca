//! Signals, timeouts and the end of a run.

use std::time::Duration;

use dsh_sandbox::{Error, Exit, Mode, Signal};

use crate::lab::{FOREVER, Lab};

scenarios!(
    wait_does_not_wait_for_descendants,
    a_signal_reaches_the_group,
    terminate_sends_sigterm_first,
    terminate_kills_detached_processes_and_those_that_ignore_sigterm,
    dropping_a_running_child_kills_it,
    shutdown_leaves_nothing,
    releasing_a_temp_folder_ends_only_its_processes,
    calls_run_concurrently,
);

const MODES: [Mode; 3] = [Mode::ReadOnly, Mode::WorkspaceWrite, Mode::DangerFullAccess];

/// Starts one sleeper in the group, and one orphan in a session of its own.
fn two_sleepers(lab: &Lab) -> String {
    format!("{0} & (setsid {0} &)", lab.sleeper())
}

async fn wait_does_not_wait_for_descendants(lab: Lab) {
    let mut child = lab.start(&format!("{}; echo back", two_sleepers(&lab))).await;
    assert_eq!(child.wait().await, Exit::Code(0));
    let (mut stdout, mut text) = (child.stdout.take().unwrap(), Vec::new());
    stdout.read_buffered(&mut text).unwrap();
    stdout.read_buffered(&mut text).unwrap();
    assert_eq!(text, b"back\n");
    lab.wait_for_sleepers(2).await;
    assert_eq!(child.terminate(FOREVER).await, Exit::Code(0));
    assert_eq!(lab.sleepers(), 0);
}

async fn a_signal_reaches_the_group(lab: Lab) {
    let child = lab.start(&format!("{}; wait", two_sleepers(&lab))).await;
    lab.wait_for_sleepers(2).await;
    child.signal(Signal::HUP);
    assert_eq!(child.wait().await, Exit::Signal(libc::SIGHUP));
    lab.wait_for_sleepers(1).await;
}

async fn terminate_sends_sigterm_first(lab: Lab) {
    // The loop forks nothing: a child that is born between SIGSTOP and SIGCONT can stay stopped until the grace ends.
    let child = lab.start_until_ready("trap 'exit 7' TERM; echo ready; while :; do :; done").await;
    child.signal(Signal::STOP);
    assert_eq!(child.terminate(FOREVER).await, Exit::Code(7));
}

async fn terminate_kills_detached_processes_and_those_that_ignore_sigterm(mut lab: Lab) {
    for (bystanders, mode) in (1..).zip(MODES) {
        lab.confinement.mode = mode;
        lab.start(&format!("{} &", lab.sleeper())).await.wait().await;
        let child = lab.start(&format!("trap '' TERM; {}; wait", two_sleepers(&lab))).await;
        lab.wait_for_sleepers(bystanders + 2).await;
        assert_eq!(child.terminate(Duration::from_millis(10)).await, Exit::Signal(libc::SIGKILL));
        assert_eq!(lab.sleepers(), bystanders, "{mode}");
    }
}

async fn dropping_a_running_child_kills_it(lab: Lab) {
    let child = lab.start(&format!("{}; wait", two_sleepers(&lab))).await;
    lab.wait_for_sleepers(2).await;
    drop(child);
    lab.wait_for_sleepers(0).await;
}

async fn shutdown_leaves_nothing(mut lab: Lab) {
    lab.ok("mkdir -p $TMPDIR/locked/in; chmod 0 $TMPDIR/locked/in $TMPDIR/locked").await;
    let mut running = Vec::new();
    for mode in MODES {
        lab.confinement.mode = mode;
        lab.start(&two_sleepers(&lab)).await.wait().await;
        running.push(lab.start(&format!("trap '' TERM; {}; wait", two_sleepers(&lab))).await);
    }
    lab.wait_for_sleepers(12).await;
    lab.sandbox.shutdown().await;
    assert_eq!(lab.sleepers(), 0);
    assert!(!lab.temp().parent().unwrap().exists());
    for child in running {
        assert_eq!(child.wait().await, Exit::Signal(libc::SIGKILL));
    }
    assert!(matches!(lab.sandbox.spawn(lab.command(":"), &lab.confinement).await, Err(Error::ShutDown)));
    assert!(lab.sandbox.new_temp().is_err());
}

async fn releasing_a_temp_folder_ends_only_its_processes(mut lab: Lab) {
    lab.start(&two_sleepers(&lab)).await.wait().await;
    lab.confinement.temp = Some(lab.sandbox.new_temp().unwrap());
    for mode in MODES {
        lab.confinement.mode = mode;
        lab.start(&two_sleepers(&lab)).await.wait().await;
    }
    lab.wait_for_sleepers(8).await;
    lab.sandbox.release_temp(lab.temp()).await;
    assert_eq!((lab.sleepers(), lab.temp().exists()), (2, false));
    assert!(matches!(lab.sandbox.spawn(lab.command(":"), &lab.confinement).await, Err(Error::Broken(_))));

    lab.sandbox.release_temp(&lab.path("outside")).await;
    assert_eq!(lab.read("outside/file"), "plain");
}

async fn calls_run_concurrently(lab: Lab) {
    let lab = std::sync::Arc::new(lab);
    let mut calls = tokio::task::JoinSet::new();
    for number in 0..24 {
        let lab = lab.clone();
        calls.spawn(async move {
            assert_eq!(lab.start("sleep 1000").await.terminate(FOREVER).await, Exit::Signal(libc::SIGTERM));
            assert_eq!(lab.ok(&format!("touch $TMPDIR/{number}; echo {number}")).await, number.to_string())
        });
    }
    calls.join_all().await;
    assert_eq!(lab.ok("ls $TMPDIR | wc -l").await, "24");
}
