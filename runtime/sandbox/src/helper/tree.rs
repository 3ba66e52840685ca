//! Finds and signals the descendants of this process, and no others.

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, wait};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Process {
    pub id: i32,
    pub parent: i32,
    pub group: i32,
    pub session: i32,
}

impl Process {
    pub fn signal(&self, signal: Signal) -> bool {
        Pid::from_raw(self.id).is_some_and(|pid| kill_process(pid, signal).is_ok())
    }
}

pub(super) fn descendants() -> Vec<Process> {
    descendants_of(getpid().as_raw_pid(), all_processes())
}

#[cfg(target_os = "linux")]
pub(crate) fn ids_beneath(root: Pid) -> impl Iterator<Item = i32> {
    descendants_of(root.as_raw_pid(), all_processes()).into_iter().map(|process| process.id)
}

/// Kills and reaps until no child is left. A subreaper inherits whatever was forked meanwhile, so none escapes.
pub(super) fn kill_and_reap_all() {
    // A scan can miss a process that changes parents meanwhile. A process that every scan fails to kill belongs to
    // another user, as under sudo, and waiting for it would never end.
    const MAX_EMPTY_SCANS: u32 = 3;
    let own = getpid().as_raw_pid();
    let mut empty_scans = 0;
    while empty_scans < MAX_EMPTY_SCANS {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) | Err(Errno::INTR) => continue,
            Ok(None) => {}
            Err(_) => return,
        }
        let dying =
            descendants().iter().filter(|process| process.signal(Signal::KILL) && process.parent == own).count();
        if dying == 0 {
            empty_scans += 1;
        } else {
            let _ = wait(WaitOptions::empty());
        }
    }
}

/// The processes beneath a supervisor, except for its fork server and the monitors.
pub(crate) fn command_ids(supervisor: i32) -> Vec<i32> {
    let all = descendants_of(supervisor, all_processes());
    let is_fork_server = |id| all.iter().any(|process| process.id == id && process.parent == supervisor);
    let is_helper = |process: &Process| process.parent == supervisor || is_fork_server(process.parent);
    all.iter().filter(|process| !is_helper(process)).map(|process| process.id).collect()
}

/// Returns the descendants of `root`, parents before their children. A session holds only descendants of its leader, so
/// matching on the session finds orphans on systems where they cannot be adopted.
fn descendants_of(root: i32, mut others: Vec<Process>) -> Vec<Process> {
    others.retain(|process| process.id != root);
    let mut found = Vec::new();
    let mut pending = vec![root];
    while let Some(ancestor) = pending.pop() {
        for process in others.extract_if(.., |process| process.parent == ancestor || process.session == ancestor) {
            pending.push(process.id);
            found.push(process);
        }
    }
    found
}

#[cfg(target_os = "linux")]
fn all_processes() -> Vec<Process> {
    use std::fs;

    // The /proc of another PID namespace numbers processes differently, so its ids would name unrelated processes.
    if !fs::read_link("/proc/self").is_ok_and(|own| own.as_os_str() == getpid().as_raw_pid().to_string().as_str()) {
        return Vec::new();
    }
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.filter_map(|id| parse_stat(id, &fs::read(format!("/proc/{id}/stat")).ok()?)).collect()
}

/// Parses `/proc/ID/stat`. A process chooses the name in brackets itself, so the fields start after the last bracket.
#[cfg(target_os = "linux")]
fn parse_stat(id: i32, stat: &[u8]) -> Option<Process> {
    let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    let mut numbers = after_name.split_ascii_whitespace().skip(1).map(|field| field.parse().ok());
    Some(Process { id, parent: numbers.next()??, group: numbers.next()??, session: numbers.next()?? })
}

#[cfg(not(target_os = "linux"))]
fn all_processes() -> Vec<Process> {
    let listing =
        std::process::Command::new("/bin/ps").args(["-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="]).output();
    let parse = |line: &str| {
        let mut numbers = line.split_ascii_whitespace().map(|field| field.parse().ok());
        let (id, parent, group) = (numbers.next()??, numbers.next()??, numbers.next()??);
        let session = rustix::process::getsid(Some(Pid::from_raw(id)?)).ok()?.as_raw_pid();
        Some(Process { id, parent, group, session })
    };
    String::from_utf8_lossy(&listing.map(|output| output.stdout).unwrap_or_default())
        .lines()
        .filter_map(parse)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_descendants_are_found() {
        let table =
            [(1, 0, 1), (5, 1, 5), (10, 5, 10), (11, 10, 10), (12, 11, 12), (13, 1, 12), (20, 5, 5), (21, 20, 5)];
        let all = table.map(|(id, parent, session)| Process { id, parent, group: id, session });
        let ids: Vec<_> = descendants_of(10, all.into()).iter().map(|process| process.id).collect();
        assert_eq!(ids, [11, 12, 13]);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_process_name_cannot_forge_its_parent() {
        let process = parse_stat(7, b"7 (a\xff) S 1 1 1) R 3 4 5 0 -1");
        assert_eq!(process, Some(Process { id: 7, parent: 3, group: 4, session: 5 }));
    }
}
