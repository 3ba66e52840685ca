//! Reloads a plugin that holds a tool, a prompt section, a listener, a timer, a file and a process, and reports the
//! time that it takes and what it leaves behind. Linux only.

#[path = "../../../tests/e2e/support/mod.rs"]
#[allow(unused_imports, reason = "the tests use the rest")]
mod support;

use std::time::Instant;
use support::lab::{Lab, holder, registries, sleepers};

const WARM_UP: usize = 100;
const RELOADS: usize = 10_000;
const MARKER: &str = "600.3";

fn resident_mb() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kb = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap().trim_end_matches("kB").trim();
    kb.parse::<f64>().unwrap() / 1024.0
}

fn descriptors() -> usize {
    std::fs::read_dir("/proc/self/fd").unwrap().count()
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let (lab, written) = (Lab::boot(&registries()).await, holder("held", MARKER));
    // Each reload reads and hashes the file, maps its compiled code and links it, as a changed file would need.
    let reload = async || {
        let began = Instant::now();
        lab.mount(&written).await;
        assert!(lab.is_active("held"), "{:?}", lab.status("held"));
        began.elapsed()
    };
    for _ in 0..WARM_UP {
        reload().await;
    }
    let mut times = Vec::with_capacity(RELOADS);
    let before = (resident_mb(), descriptors(), sleepers(MARKER));
    for _ in 0..RELOADS {
        times.push(reload().await);
    }
    let after = (resident_mb(), descriptors(), sleepers(MARKER));
    times.sort();
    println!("{RELOADS} reloads: median {:.1?}, 99th percentile {:.1?}", times[RELOADS / 2], times[RELOADS * 99 / 100]);
    println!(
        "memory {:.1} -> {:.1} MB, descriptors {} -> {}, processes {} -> {}",
        before.0, after.0, before.1, after.1, before.2, after.2
    );
    lab.tree.shutdown().await;
}
