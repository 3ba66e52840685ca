//! The system calls that commands are denied.

use std::collections::BTreeMap;
use std::{env, io};

use seccompiler::{BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition};
use seccompiler::{SeccompFilter, SeccompRule};

/// On x86-64, a call with this bit set is the same call under another number.
pub(super) const X32: i64 = 0x4000_0000;

/// A system call, and optionally the one argument that must match.
pub(super) type Call = (i64, Option<Test>);
pub(super) type Test = (u8, SeccompCmpOp, i32);

/// Denies the kernel's keyrings, which hold credentials; vsock, which no network namespace closes; and io_uring, which
/// opens sockets without `socket`.
pub(super) fn deny_side_channels() -> io::Result<()> {
    let calls = [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
    let vsock = (libc::SYS_socket, Some((0, SeccompCmpOp::Eq, libc::AF_VSOCK)));
    deny(calls.map(|call| (call, None)).into_iter().chain([vsock]), libc::ENOSYS)
}

/// Denies new sockets of the kinds that are not allowed, where nothing can mediate them. `socketpair` always works.
pub(super) fn deny_sockets(allow_network: bool, allow_unix: bool) -> io::Result<()> {
    let comparison = match (allow_network, allow_unix) {
        (true, true) => return Ok(()),
        (true, false) => Some(SeccompCmpOp::Eq),
        (false, true) => Some(SeccompCmpOp::Ne),
        (false, false) => None,
    };
    deny([(libc::SYS_socket, comparison.map(|comparison| (0, comparison, libc::AF_UNIX)))], libc::EACCES)
}

/// Denies the ways to truncate a file without opening it for writing, which an older Landlock does not check.
pub(super) fn deny_unchecked_truncation() -> io::Result<()> {
    let opens = [(libc::SYS_openat, 2)].into_iter();
    #[cfg(target_arch = "x86_64")]
    let opens = opens.chain([(libc::SYS_open, 1)]);
    let masked = SeccompCmpOp::MaskedEq((libc::O_ACCMODE | libc::O_TRUNC) as u64);
    let opens = opens.flat_map(|(call, index)| {
        [libc::O_RDONLY, libc::O_ACCMODE].map(|mode| (call, Some((index, masked.clone(), mode | libc::O_TRUNC))))
    });
    deny(opens.chain([(libc::SYS_truncate, None)]), libc::EACCES)?;
    // A filter can't see the flags of this call. Programs fall back to `openat`.
    deny([(libc::SYS_openat2, None)], libc::ENOSYS)
}

fn deny(calls: impl IntoIterator<Item = Call>, errno: i32) -> io::Result<()> {
    seccompiler::apply_filter(&compile(calls, SeccompAction::Errno(errno.unsigned_abs()))?).map_err(failed)
}

/// A program of another architecture is killed, as it would evade the filter.
pub(super) fn compile(calls: impl IntoIterator<Item = Call>, action: SeccompAction) -> io::Result<BpfProgram> {
    let mut rules = BTreeMap::<_, Vec<_>>::new();
    for (call, test) in calls {
        let rule = test.map(|(index, comparison, value)| {
            SeccompRule::new(vec![SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, value as u64)?])
        });
        let rule = rule.transpose().map_err(failed)?;
        for number in [call].into_iter().chain(cfg!(target_arch = "x86_64").then_some(call | X32)) {
            rules.entry(number).or_default().extend(rule.clone());
        }
    }
    let architecture = env::consts::ARCH.try_into().map_err(failed)?;
    SeccompFilter::new(rules, SeccompAction::Allow, action, architecture).and_then(BpfProgram::try_from).map_err(failed)
}

fn failed(error: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("applying seccomp: {error}"))
}
