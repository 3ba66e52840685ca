//! The three moments at which a backend acts: in the warden, in the holder and in each keeper.

use std::io;
use std::process::Command;

use crate::Backend;
#[cfg(target_os = "linux")]
use crate::linux::{Namespaces, fallback};
use crate::wire::{Plan, UNCONFINED};

/// What the harness asked this helper to be.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Unconfined,
    Confined(Backend),
}

impl Kind {
    pub fn from_name(name: &str) -> io::Result<Self> {
        match Backend::CANDIDATES.iter().find(|backend| backend.name() == name) {
            Some(&backend) => Ok(Self::Confined(backend)),
            None if name == UNCONFINED => Ok(Self::Unconfined),
            None => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}

/// What a holder keeps for its keepers.
pub(super) enum Jail {
    Unconfined,
    #[cfg(target_os = "linux")]
    Namespaces(Namespaces),
    #[cfg(target_os = "linux")]
    Landlock,
    #[cfg(target_os = "macos")]
    Seatbelt,
}

impl Jail {
    /// In the warden, before it forks the holder.
    pub fn prepare(kind: Kind) -> io::Result<()> {
        match kind {
            #[cfg(target_os = "linux")]
            Kind::Confined(Backend::Namespaces) => Namespaces::prepare(),
            Kind::Confined(_) | Kind::Unconfined => Ok(()),
        }
    }

    /// In the holder.
    pub fn build(kind: Kind) -> io::Result<Self> {
        match kind {
            Kind::Unconfined => Ok(Self::Unconfined),
            #[cfg(target_os = "linux")]
            Kind::Confined(Backend::Namespaces) => Namespaces::build().map(Self::Namespaces),
            #[cfg(target_os = "linux")]
            Kind::Confined(Backend::Landlock) => fallback::build().map(|()| Self::Landlock),
            #[cfg(target_os = "macos")]
            Kind::Confined(Backend::Seatbelt) => crate::seatbelt::check().map(|()| Self::Seatbelt),
            Kind::Confined(_) => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    /// In a keeper. Either confines the keeper, and so all it starts, or gives a command to wrap the program in.
    pub fn enter(self, plan: &Plan) -> io::Result<Option<Command>> {
        match self {
            Self::Unconfined => Ok(None),
            #[cfg(target_os = "linux")]
            Self::Namespaces(namespaces) => namespaces.enter(plan).map(|()| None),
            #[cfg(target_os = "linux")]
            Self::Landlock => fallback::enter(plan).map(|()| None),
            #[cfg(target_os = "macos")]
            Self::Seatbelt => Ok(Some(crate::seatbelt::wrapper(plan))),
        }
    }
}
