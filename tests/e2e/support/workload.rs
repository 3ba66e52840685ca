//! What the benchmarks share.

use super::{Reply, bash, call, json, say};

/// The peak resident memory of a process, or `None` once it has ended.
pub fn peak_mb(pid: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kb = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim_end_matches("kB").trim();
    Some(kb.parse::<f64>().ok()? / 1024.0)
}

pub fn five_steps(name: &str, step: usize) -> Reply {
    match step {
        0 => call("read", json!({"file_path": "source.txt"})),
        1 => call("grep", json!({"pattern": "line 7", "path": "source.txt"})),
        2 => call("write", json!({"file_path": format!("{name}.txt"), "content": name})),
        3 => bash(&format!("cp {name}.txt {name}.done")),
        _ => say("child is done"),
    }
}
