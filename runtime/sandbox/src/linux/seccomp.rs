//! The system calls that the fallback denies. A program of another architecture is killed, as it would evade them.

use std::collections::BTreeMap;
use std::{env, io};

use seccompiler::{BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition};
use seccompiler::{SeccompFilter, SeccompRule};

/// On x86-64, a call with this bit set is the same call under another number.
const X32: i64 = 0x4000_0000;

/// Denies io_uring, which opens sockets without `socket`, and the kernel's keyrings, which hold credentials.
pub(super) fn deny_io_uring_and_keyrings() -> io::Result<()> {
    let calls = [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
    deny(&calls, &[], libc::ENOSYS).map_err(failed)
}

/// Denies new sockets of the kinds that are not allowed. `socketpair` always works.
pub(super) fn deny_sockets(allow_network: bool, allow_unix: bool) -> io::Result<()> {
    let comparison = match (allow_network, allow_unix) {
        (true, true) => return Ok(()),
        (true, false) => Some(SeccompCmpOp::Eq),
        (false, true) => Some(SeccompCmpOp::Ne),
        (false, false) => None,
    };
    let family = comparison.map(|comparison| {
        SeccompRule::new(vec![SeccompCondition::new(0, SeccompCmpArgLen::Dword, comparison, libc::AF_UNIX as u64)?])
    });
    let family = family.transpose().map_err(|error| failed(error.into()))?;
    deny(&[libc::SYS_socket], family.as_slice(), libc::EACCES).map_err(failed)
}

/// Fails each call with `errno` when one of the rules matches, or always if there are none.
fn deny(calls: &[i64], rules: &[SeccompRule], errno: i32) -> seccompiler::Result<()> {
    let aliases = calls.iter().filter(|_| cfg!(target_arch = "x86_64")).map(|call| call | X32);
    let rules: BTreeMap<_, _> = calls.iter().copied().chain(aliases).map(|call| (call, rules.to_vec())).collect();
    let denial = SeccompAction::Errno(errno.unsigned_abs());
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, denial, env::consts::ARCH.try_into()?)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}

fn failed(error: seccompiler::Error) -> io::Error {
    io::Error::other(format!("applying seccomp: {error}"))
}
