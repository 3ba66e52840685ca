//! The soft limit on open files. The harness raises its own, since every running command takes several of its files.
//! Commands get the user's limit back, as a program that uses `select` breaks under a higher one.

use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The limits to try. macOS refuses more than the second, whatever its hard limit says.
const WANTED: [u64; 2] = [1 << 20, 10_240];

/// The variable that tells a helper the user's limit.
pub(crate) const VARIABLE: &str = "DSH_SANDBOX_OPEN_FILES";

static ORIGINAL: OnceLock<u64> = OnceLock::new();

/// Raises this process's soft limit on open files as far as the hard limit allows.
pub fn raise_open_file_limit() {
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
