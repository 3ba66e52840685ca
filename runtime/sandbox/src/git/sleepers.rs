//! Proof that no process of a session has run. Servers and shells stay alive for hours, and a change that is made while
//! they all sleep is the user's.

use std::collections::BTreeSet;
use std::fs;

use serde::{Deserialize, Serialize};

use crate::helper::command_ids;

/// Each thread, with the number of times that it has left a processor.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Sleepers(Vec<(i32, u64)>);

impl Sleepers {
    /// The threads of the commands beneath a supervisor, if all of them sleep. Only Linux's `/proc` can tell.
    pub fn beneath(supervisor: i32) -> Option<Self> {
        let threads = threads_beneath(supervisor);
        let counted: Option<Vec<_>> = threads.iter().map(|&id| Some((id, switches(&status(id)?)?))).collect();
        // A thread may have started another before it fell asleep.
        counted.filter(|counted| !counted.is_empty() && threads == threads_beneath(supervisor)).map(Self)
    }

    pub fn still_sleep(&self) -> bool {
        self.0.iter().all(|&(id, count)| status(id).and_then(|status| switches(&status)) == Some(count))
    }
}

fn threads_beneath(supervisor: i32) -> BTreeSet<i32> {
    let processes = if cfg!(target_os = "linux") { command_ids(supervisor) } else { Vec::new() };
    let tasks = processes.into_iter().flat_map(|id| fs::read_dir(format!("/proc/{id}/task"))).flatten().flatten();
    let ids = tasks.filter_map(|task| task.file_name().to_str()?.parse().ok());
    // A thread without memory is about to end, and runs no more of its program.
    ids.filter(|&id| status(id).is_some_and(|status| field(&status, "VmSize").is_some())).collect()
}

fn status(thread: i32) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(format!("/proc/{thread}/status")).ok()?).into())
}

/// Returns `None` unless the thread sleeps.
fn switches(status: &str) -> Option<u64> {
    field(status, "State").filter(|state| state.starts_with('S'))?;
    let counts = ["voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"];
    // A thread that sleeps has left a processor, so a kernel that reports none does not count them.
    counts.into_iter().map(|name| field(status, name)?.parse::<u64>().ok()).sum::<Option<u64>>().filter(|sum| *sum > 0)
}

fn field<'a>(status: &'a str, name: &str) -> Option<&'a str> {
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_sleeping_thread_with_counts_is_proof() {
        let switches = |state: &str, count: u32| {
            let counts = format!("voluntary_ctxt_switches:\t{count}\nnonvoluntary_ctxt_switches:\t{count}\n");
            super::switches(&format!("Name:\tState: S\nState:\t{state}\n{counts}"))
        };
        assert_eq!(switches("S (sleeping)", 2), Some(4));
        assert_eq!([switches("R (running)", 2), switches("D (disk sleep)", 2), switches("S (sleeping)", 0)], [None; 3]);
    }
}
