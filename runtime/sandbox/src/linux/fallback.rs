//! Confinement without namespaces: Landlock, seccomp and no capabilities.
//!
//! Landlock can only allow, and a rule covers everything beneath it. So a folder that holds a hidden path gets no rule,
//! and each of its other entries gets one. Landlock also keeps a command out of the environment and memory of processes
//! outside its own call, as long as it has no capabilities.

use std::path::Path;
use std::{fs, io};

use landlock::{ABI, AccessFs, BitFlags, Scope};

use super::devices::{DEV, HARMLESS, SHARED_MEMORY};
use super::mediator::Mediator;
use super::ruleset::{NAME_SERVICE, Ruleset, landlock_version, unix_socket_right};
use super::{privileges, seccomp};
use crate::Backend;
use crate::backend::landlock_abi;
use crate::paths::Access;
use crate::wire::Plan;

/// Applies to the fork server the restrictions that are the same for every call.
pub(crate) fn build() -> io::Result<()> {
    let version = landlock_version().ok_or_else(|| io::Error::other("the kernel does not offer Landlock"))?;
    privileges::lock()?;
    privileges::drop_capabilities()?;
    if version >= landlock_abi::SCOPES {
        // The scopes are set here and not in each call, so that calls can signal each other but nothing else. Every
        // Landlock layer denies moves between folders unless it allows them, so this one allows them.
        let mut shared = Ruleset::new(AccessFs::Refer.into(), Scope::Signal | Scope::AbstractUnixSocket)?;
        shared.allow(Path::new("/"), AccessFs::Refer.into())?;
        shared.enforce()?;
    }
    seccomp::deny_side_channels()
}

pub(crate) fn enter(plan: &Plan) -> io::Result<()> {
    let mediator = Mediator::start(plan, Backend::Landlock)?;
    // Listing folders is not restricted, because allowing it for `/` or the home would allow it beneath them anyway.
    let read = BitFlags::from(AccessFs::ReadFile);
    let write = AccessFs::from_write(ABI::V3) | unix_socket_right(plan);
    let hidden = plan.zones.iter().filter(|zone| matches!(zone.access, Access::Hidden(_)));
    let holes: Vec<_> = hidden.map(|zone| zone.path.as_path()).filter(|path| may_exist(path)).collect();

    let mut ruleset = Ruleset::new(read | write, BitFlags::EMPTY)?;
    for zone in plan.zones.iter() {
        let covered =
            zone.path.parent().is_some() && !matches!(plan.zones.parent_access(&zone.path), Access::Hidden(_));
        match zone.access {
            Access::Write => allow_except(&mut ruleset, &zone.path, read | write, &holes)?,
            Access::Read(_) if !covered => allow_except(&mut ruleset, &zone.path, read, &holes)?,
            Access::Read(_) | Access::Hidden(_) => {}
        }
    }
    for device in HARMLESS.into_iter().chain(["ptmx", "pts/ptmx"]) {
        ruleset.allow(&Path::new(DEV).join(device), read | write)?;
    }
    if plan.writes {
        allow_except(&mut ruleset, SHARED_MEMORY.as_ref(), read | write, &holes)?;
    }
    ruleset.allow(Path::new(NAME_SERVICE), unix_socket_right(plan))?;
    ruleset.enforce()?;
    if plan.landlock_abi < landlock_abi::TRUNCATE {
        seccomp::deny_unchecked_truncation()?;
    }
    if mediator.attach()? {
        return Ok(());
    }
    // An older Landlock would let a command connect to a hidden socket, such as an agent's or Docker's.
    seccomp::deny_sockets(plan.network, plan.landlock_abi >= landlock_abi::UNIX_SOCKETS)
}

/// A folder that a command has made unsearchable may still hold a secret.
fn may_exist(path: &Path) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound};
    !path.symlink_metadata().is_err_and(|error| matches!(error.kind(), NotFound | NotADirectory))
}

/// Allows `rights` beneath `path`, except in the `holes`.
fn allow_except(ruleset: &mut Ruleset, path: &Path, rights: BitFlags<AccessFs>, holes: &[&Path]) -> io::Result<()> {
    let holes: Vec<_> = holes.iter().copied().filter(|hole| hole.starts_with(path)).collect();
    if holes.is_empty() {
        ruleset.allow(path, rights)?;
    } else if !holes.contains(&path) {
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
                allow_except(ruleset, &entry.path(), rights, &holes)?;
            }
        }
    }
    Ok(())
}
