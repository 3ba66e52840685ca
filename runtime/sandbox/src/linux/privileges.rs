//! Drops the privileges of root, or of the owner of a user namespace.

use std::io;

use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use crate::error::Context;

/// Runs in the fork server. Afterwards no command can trace it or its monitors, and no exec beneath it gains a
/// privilege.
pub(super) fn lock() -> io::Result<()> {
    // When the machine runs out of memory, the kernel should kill a command rather than the user's editor.
    let _ = std::fs::write("/proc/self/oom_score_adj", "500");
    set_dumpable_behavior(DumpableBehavior::NotDumpable).context("becoming untraceable")?;
    thread::set_no_new_privs(true).context("setting no_new_privs")?;
    // This stops at the last capability, or at once for an ordinary user, for whom no_new_privs is enough.
    let _ = (0..u64::BITS)
        .try_for_each(|bit| thread::remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << bit)));
    Ok(())
}

pub(super) fn drop_capabilities() -> io::Result<()> {
    let none = CapabilitySet::empty();
    thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })
        .context("dropping capabilities")
}
