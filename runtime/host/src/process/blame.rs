//! Tells whether a confinement caused a failure that a program reported. The OS keeps no record of that.

use super::Failure;
use crate::Machine;
use dsh_sandbox::{Backend, Confinement, Mode, Rules};
use rustix::fs::{Access, access};
use rustix::io::Errno;
use std::path::Path;

const MAX_FAILURES: usize = 1000;
/// The state of a listening socket in the kernel's tables.
const LISTEN: &str = "0A";

pub(super) fn causes(machine: &Machine, confinement: &Confinement, failures: &[Failure]) -> bool {
    if confinement.mode == Mode::DangerFullAccess {
        return false;
    }
    let rules = machine.sandbox.rules(confinement);
    let uses_mounts = matches!(machine.sandbox.report().backend, Some((Backend::Namespaces, _)));
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|table| std::fs::read_to_string(table).unwrap_or_default());
    failures.iter().take(MAX_FAILURES).any(|failure| match failure {
        Failure::File((path, code)) => denies(&rules, uses_mounts, &machine.expand_home(path), code),
        Failure::Refused(port) => !confinement.network && tables.iter().any(|table| listens(table, *port)),
        Failure::Other(_) => false,
    })
}

fn denies(rules: &Rules, uses_mounts: bool, path: &Path, code: &str) -> bool {
    let Ok(real) = rules.resolve(path) else { return false };
    let (is_hidden, is_forbidden) = (rules.check_read(&real).is_err(), matches!(code, "EACCES" | "EPERM"));
    // A mount makes a write fail as read-only or busy, and only a hidden path as forbidden.
    let is_our_error = if is_forbidden { is_hidden || !uses_mounts } else { uses_mounts };
    let is_denied = rules.check_write(&real).is_err() || rules.is_pinned(&real) && code == "EBUSY";
    is_denied && is_our_error && user_may(&real, if is_hidden { Access::READ_OK } else { Access::WRITE_OK })
}

/// Whether the user has this access outside the sandbox, to the path or else to the nearest folder that exists.
fn user_may(real: &Path, wanted: Access) -> bool {
    real.ancestors().map(|step| access(step, wanted)).find(|found| *found != Err(Errno::NOENT)) == Some(Ok(()))
}

fn listens(table: &str, port: u16) -> bool {
    let ending = format!(":{port:04X}");
    table.lines().any(|line| {
        matches!(Vec::from_iter(line.split_whitespace())[..], [_, local, _, LISTEN, ..] if local.ends_with(&ending))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_listening_socket_counts() {
        let table = "sl local rem st\n 0: 0100007F:1F90 00000000:0000 0A 0\n 1: 0100007F:0050 0100007F:0051 01 0\n";
        assert_eq!([8080, 80, 81].map(|port| super::listens(table, port)), [true, false, false]);
    }
}
