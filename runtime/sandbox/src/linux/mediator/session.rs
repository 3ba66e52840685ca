//! Tells which listeners and terminals belong to the processes of this session.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rustix::process::{Pid, getpid, getppid};

use crate::helper::tree;

/// The state of a listening socket in the kernel's tables.
const LISTEN: &str = "0A";

pub(super) struct Session {
    fork_server: Pid,
    /// The sockets that the session was last seen to hold, as `/proc` names them.
    sockets: Mutex<BTreeSet<PathBuf>>,
}

impl Session {
    pub fn of_this_monitor() -> Self {
        Self { fork_server: getppid().unwrap_or_else(getpid), sockets: Mutex::default() }
    }

    /// Every listener on the port must be the session's, since one at another address could stand in for the machine's.
    pub fn serves(&self, port: u16) -> bool {
        let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(File::open).into_iter().flatten();
        let listeners = BTreeSet::from_iter(tables.flat_map(|table| listeners(BufReader::new(table), port)));
        let mut sockets = self.sockets.lock();
        if !listeners.is_subset(&sockets) {
            *sockets = self.open_files().map(|(_, file)| file).filter(|file| file.is_relative()).collect();
        }
        !listeners.is_empty() && listeners.is_subset(&sockets)
    }

    /// Whether the session holds the controlling side of `/dev/pts/NUMBER`.
    pub fn has_terminal(&self, number: &str) -> bool {
        let mut masters = self.open_files().filter(|(_, file)| file.starts_with("/dev") && file.ends_with("ptmx"));
        masters.any(|(details, _)| {
            let details = fs::read_to_string(details).unwrap_or_default();
            details.lines().any(|line| line.strip_prefix("tty-index:").map(str::trim) == Some(number))
        })
    }

    /// For each descriptor of each process: the file with its details, and what it refers to.
    fn open_files(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        tree::ids_beneath(self.fork_server).flat_map(|id| {
            fs::read_dir(format!("/proc/{id}/fd")).into_iter().flatten().flatten().filter_map(move |entry| {
                Some((Path::new(&format!("/proc/{id}/fdinfo")).join(entry.file_name()), entry.path().read_link().ok()?))
            })
        })
    }
}

/// Listeners come first in the table, and the rest of it can be slow to read.
fn listeners(table: impl BufRead, port: u16) -> impl Iterator<Item = PathBuf> {
    let rows = table.lines().map_while(Result::ok).skip(1).map_while(move |line| {
        match Vec::from_iter(line.split_whitespace())[..] {
            [_, local, _, LISTEN, _, _, _, _, _, inode, ..] => {
                Some(local.ends_with(&format!(":{port:04X}")).then(|| format!("socket:[{inode}]").into()))
            }
            _ => None,
        }
    });
    rows.flatten()
}
