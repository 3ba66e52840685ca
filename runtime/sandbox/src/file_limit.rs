//! The soft limit on open files. The harness raises its own, since every running command takes several of its files.
//! Commands get the user's limit back, as a program that uses `select` breaks under a higher one.

use std::sync::OnceLock;

use rustix::io::fcntl_dupfd_cloexec;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The limits to try. macOS refuses more than the second, whatever its hard limit says.
const WANTED: [u64; 2] = [1 << 20, 10_240];

/// Enough for a few hundred commands at once. It takes 32 KB of the kernel's memory.
const TABLE_SIZE: u64 = 4096;

/// The variable that tells a helper the user's limit.
pub(crate) const VARIABLE: &str = "DSH_SANDBOX_OPEN_FILES";

static ORIGINAL: OnceLock<u64> = OnceLock::new();

/// Makes room for many open files. Call it before any thread starts: from then on, Linux stalls a process for 10 to 30 ms
/// whenever its table of descriptors has to double, which it first does at 64.
pub fn reserve_open_files() {
    raise();
    let size = getrlimit(Resource::Nofile).current.map_or(TABLE_SIZE, |limit| limit.min(TABLE_SIZE));
    // The table keeps its size when this descriptor is closed.
    let _ = fcntl_dupfd_cloexec(rustix::stdio::stderr(), size as i32 - 1);
}

/// Raises the soft limit as far as the hard limit allows.
fn raise() {
    let Rlimit { current: Some(current), maximum } = getrlimit(Resource::Nofile) else { return };
    let higher = WANTED.map(|wanted| wanted.min(maximum.unwrap_or(wanted)));
    if higher.into_iter().any(|limit| limit > current && set(limit)) {
        ORIGINAL.get_or_init(|| current);
    }
}

/// The value of [`VARIABLE`], if the limit was raised.
pub(crate) fn original() -> Option<String> {
    ORIGINAL.get().map(u64::to_string)
}

/// Sets the user's limit again in a helper.
pub(crate) fn restore() {
    std::env::var(VARIABLE).ok().and_then(|limit| limit.parse().ok()).map(set);
}

fn set(limit: u64) -> bool {
    setrlimit(Resource::Nofile, Rlimit { current: Some(limit), ..getrlimit(Resource::Nofile) }).is_ok()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn the_table_of_descriptors_is_as_large_as_the_limit_allows() {
        reserve_open_files();
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let size: u64 = status.lines().find_map(|line| line.strip_prefix("FDSize:")).unwrap().trim().parse().unwrap();
        assert!(size >= TABLE_SIZE.min(getrlimit(Resource::Nofile).current.unwrap()), "{size}");
    }
}
