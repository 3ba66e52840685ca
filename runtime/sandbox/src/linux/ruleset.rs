//! Landlock rules on paths that may be missing, files or symlinks.

use std::io;
use std::path::Path;
use std::ptr;

use landlock::{ABI, AccessFs, BitFlags, PathBeneath, RulesetAttr, RulesetCreated, RulesetCreatedAttr};
use landlock::{RulesetError, RulesetStatus, Scope};

use super::mount;
use crate::backend::landlock_abi;
use crate::error::Context;
use crate::wire::Plan;

/// The kernel's Landlock ABI version, if Landlock is enabled.
pub(crate) fn landlock_version() -> Option<u32> {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory and creates nothing.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, ptr::null::<u8>(), 0usize, ASK_VERSION) };
    u32::try_from(version).ok()
}

/// The one socket outside the writable folders that commands may reach. Without it, a network account has no name.
pub(super) const NAME_SERVICE: &str = "/var/lib/sss/pipes/nss";

/// The right to connect to a Unix socket by its path, if Landlock has it.
pub(super) fn unix_socket_right(plan: &Plan) -> BitFlags<AccessFs> {
    if plan.landlock_abi >= landlock_abi::UNIX_SOCKETS { AccessFs::ResolveUnix.into() } else { BitFlags::EMPTY }
}

pub(super) struct Ruleset(RulesetCreated);

impl Ruleset {
    /// Denies `rights` wherever no rule allows them. Rights that this kernel does not know are left out.
    pub fn new(rights: BitFlags<AccessFs>, scopes: BitFlags<Scope>) -> io::Result<Self> {
        let mut ruleset = landlock::Ruleset::default().handle_access(rights).map_err(failed)?;
        if !scopes.is_empty() {
            ruleset = ruleset.scope(scopes).map_err(failed)?;
        }
        ruleset.create().map(Self).map_err(failed)
    }

    /// Allows `rights` beneath `path`. A missing path is skipped, and a rule on a symlink does not cover its target.
    pub fn allow(&mut self, path: &Path, rights: BitFlags<AccessFs>) -> io::Result<()> {
        let Some(target) = mount::if_present(mount::open(path)).context(path.display())? else { return Ok(()) };
        let rights = if mount::is_dir(&target)? { rights } else { rights & AccessFs::from_file(ABI::V9) };
        if !rights.is_empty() {
            (&mut self.0).add_rule(PathBeneath::new(target, rights)).map_err(failed)?;
        }
        Ok(())
    }

    pub fn enforce(self) -> io::Result<()> {
        match self.0.restrict_self().map_err(failed)?.ruleset {
            RulesetStatus::NotEnforced => Err(io::Error::other("the kernel does not enforce Landlock")),
            RulesetStatus::PartiallyEnforced | RulesetStatus::FullyEnforced => Ok(()),
        }
    }
}

fn failed(error: RulesetError) -> io::Error {
    io::Error::other(format!("applying Landlock: {error}"))
}
