//! A monitor that takes one call after another.

use std::fs;
use std::os::unix::net::UnixListener;
use std::time::Duration;

use dsh_sandbox::{Limits, Mode};

use crate::lab::Lab;

scenarios!(
    each_call_of_a_monitor_has_its_own_confinement,
    a_monitor_keeps_no_thread_of_another_confinement,
    a_thread_that_starts_a_second_call_is_still_confined,
    a_monitor_with_a_process_left_takes_no_other_call,
    a_stopped_monitor_still_takes_the_next_call,
    a_limit_on_processes_can_be_raised_again,
);

/// The monitor needs a moment after a call, and a call that comes before then gets a new one.
pub async fn pause() {
    tokio::time::sleep(Duration::from_millis(20)).await;
}

/// Runs the script, and returns the id of its monitor.
async fn monitor_of(lab: &Lab, script: &str) -> String {
    let id = lab.ok(&format!("{script}; echo $PPID")).await;
    pause().await;
    id
}

async fn each_call_of_a_monitor_has_its_own_confinement(mut lab: Lab) {
    let [ws, outside] = ["ws", "outside"].map(|name| lab.path(name));
    let fails = |script| format!("if {script}; then exit 1; fi");
    loop {
        (lab.confinement.mode, lab.confinement.roots) = (Mode::WorkspaceWrite, vec![ws.clone()]);
        let first = monitor_of(&lab, &format!("echo >~/ws/new; {}", fails("echo >~/outside/new"))).await;
        lab.confinement.roots = vec![outside.clone()];
        let second = monitor_of(&lab, &format!("echo >~/outside/new; {}", fails("echo >~/ws/new"))).await;
        (lab.confinement.mode, lab.confinement.hidden) = (Mode::ReadOnly, vec!["~/ws/file".into()]);
        let third = monitor_of(&lab, &fails("echo >~/outside/new || cat ~/ws/file")).await;
        lab.confinement.hidden.clear();
        if first == second && second == third && third == monitor_of(&lab, "grep -q plain ~/ws/file").await {
            return;
        }
    }
}

async fn a_monitor_keeps_no_thread_of_another_confinement(lab: Lab) {
    // With this Landlock, each confinement also has a thread that answers its connections.
    let mut lab = lab.with_older_landlock();
    loop {
        let mut earlier = Vec::new();
        for mode in [Mode::ReadOnly, Mode::WorkspaceWrite] {
            lab.confinement.mode = mode;
            earlier.push(monitor_of(&lab, ":").await);
        }
        let now = lab.ok("echo $PPID $(grep Threads /proc/$PPID/status)").await;
        if earlier.iter().all(|id| now == format!("{id} Threads: 3")) {
            return;
        }
    }
}

async fn a_thread_that_starts_a_second_call_is_still_confined(lab: Lab) {
    let lab = lab.with_older_landlock();
    let _server = UnixListener::bind(lab.path("outside/socket")).unwrap();
    let probe = "ls /proc/$PPID/task; grep CapEff /proc/self/status; cd ~/outside; echo >new; \
        perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Peer => shift) or die $!' socket";
    while lab.has_namespaces() {
        let first = lab.run(probe).await;
        pause().await;
        let second = lab.run(probe).await;
        for expected in ["Read-only file system", "Permission denied"] {
            assert!(second.stderr.contains(expected), "{}", second.stderr);
        }
        if first.stdout == second.stdout {
            return assert!(second.stdout.contains("CapEff:\t0000000000000000"), "{}", second.stdout);
        }
    }
}

async fn a_monitor_with_a_process_left_takes_no_other_call(lab: Lab) {
    let first = monitor_of(&lab, &format!("({} &>/dev/null &)", lab.sleeper())).await;
    assert_ne!(monitor_of(&lab, ":").await, first);
}

async fn a_stopped_monitor_still_takes_the_next_call(lab: Lab) {
    let stop_it = "echo ready; until [ -s idle ]; do sleep 0.01; done; kill -STOP $(cat idle); rm idle";
    loop {
        let stopper = lab.start_until_ready(stop_it).await;
        let idle = monitor_of(&lab, ":").await;
        fs::write(lab.path("ws/idle"), &idle).unwrap();
        stopper.wait().await;
        if monitor_of(&lab, ":").await == idle {
            return;
        }
    }
}

async fn a_limit_on_processes_can_be_raised_again(mut lab: Lab) {
    let mut seen = Vec::new();
    for processes in [0, 40, 0] {
        lab.confinement.limits = Limits { processes: Some(processes), memory_mb: None };
        seen.push(lab.ok("ulimit -Hu").await);
        pause().await;
    }
    assert!(seen[0] != seen[1] && seen[0] == seen[2], "{seen:?}");
}
