//! Notices a call that has too many processes or too much memory. Control groups would do it, but a user can rarely make
//! one. The figures come from `/proc`, so only Linux has these limits.

use std::fs;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::tree;
use crate::Limits;

pub(super) const PAUSE_BETWEEN_CHECKS: Duration = Duration::from_millis(250);
const DEFAULT_PROCESSES: u64 = 4096;

/// The limits that a monitor holds its calls to.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Bounds {
    processes: Option<u64>,
    memory_mb: Option<u64>,
    /// The kernel's limit, which slows down a program that forks faster than the checks come. The kernel counts threads
    /// too, and may count all of the user's, so this one is looser.
    tasks: Option<u64>,
}

impl Bounds {
    pub fn new(Limits { processes, memory_mb }: Limits) -> Self {
        let processes = Some(processes.unwrap_or(DEFAULT_PROCESSES)).filter(|limit| *limit > 0);
        // A monitor can't raise the kernel's limit again. Rounding lets it serve the next call too.
        let tasks = processes
            .and_then(|limit| Some(tasks_on_machine()?.div_ceil(limit).saturating_add(2).saturating_mul(limit)));
        Self { processes, memory_mb, tasks }
    }

    pub fn restrict_forking(self) {
        let Some(limit) = self.tasks else { return };
        let before = getrlimit(Resource::Nproc);
        let lowered = |old: Option<u64>| Some(old.map_or(limit, |old| old.min(limit)));
        let _ =
            setrlimit(Resource::Nproc, Rlimit { current: lowered(before.current), maximum: lowered(before.maximum) });
    }

    /// Says which limit this process's descendants have passed.
    pub fn exceeded(self) -> Option<String> {
        // The machine's totals are cheap to read, and nearly always too low for a limit to be passed.
        if let Some(limit) = self.processes
            && tasks_on_machine()? > limit
            && tree::descendants().len() as u64 > limit
        {
            return Some(format!("it had more than {limit} processes; the user can raise sandbox.limits.processes"));
        }
        let machine = fs::read_to_string("/proc/meminfo").ok()?;
        let limit = self.memory_mb.or(kilobytes(&machine, "MemTotal:").map(|total| total / 1024 * 3 / 4))?;
        let is_over = |kilobytes: u64| limit > 0 && kilobytes / 1024 > limit;
        let total = |file: &str, field: &str| {
            let of = |id: i32| kilobytes(&fs::read_to_string(format!("/proc/{id}/{file}")).ok()?, field);
            tree::descendants().iter().filter_map(|process| of(process.id)).sum()
        };
        // The last figure counts shared pages only once, but is slow to get.
        let has_passed = is_over(kilobytes(&machine, "AnonPages:")?)
            && is_over(total("status", "RssAnon:"))
            && is_over(total("smaps_rollup", "Pss_Anon:"));
        has_passed
            .then(|| format!("it used more than {limit} MB of memory; the user can raise sandbox.limits.memoryMb"))
    }
}

fn tasks_on_machine() -> Option<u64> {
    fs::read_to_string("/proc/loadavg").ok()?.split([' ', '/']).nth(4)?.parse().ok()
}

fn kilobytes(table: &str, field: &str) -> Option<u64> {
    table.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?.parse().ok()
}
