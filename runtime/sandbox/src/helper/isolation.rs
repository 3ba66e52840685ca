//! The three points at which a backend acts: in the supervisor, in the fork server and in each monitor.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;

use crate::Backend;
#[cfg(target_os = "linux")]
use crate::linux::{Namespaces, fallback};
use crate::wire::{self, Plan, UNCONFINED};

/// The kind of confinement that the harness asked this helper for.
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

/// The backend's state, which the fork server sets up and its monitors inherit.
pub(super) enum Isolation {
    Unconfined,
    #[cfg(target_os = "linux")]
    Namespaces(Box<Namespaces>),
    #[cfg(target_os = "linux")]
    Landlock,
    #[cfg(target_os = "macos")]
    Seatbelt,
}

impl Isolation {
    /// Runs in the supervisor, before it forks the fork server.
    pub fn prepare(kind: Kind) -> io::Result<()> {
        match kind {
            #[cfg(target_os = "linux")]
            Kind::Confined(Backend::Namespaces) => Namespaces::prepare(),
            Kind::Confined(_) | Kind::Unconfined => Ok(()),
        }
    }

    /// Runs in the fork server.
    pub fn build(kind: Kind) -> io::Result<Self> {
        match kind {
            Kind::Unconfined => Ok(Self::Unconfined),
            #[cfg(target_os = "linux")]
            Kind::Confined(Backend::Namespaces) => Namespaces::build().map(Box::new).map(Self::Namespaces),
            #[cfg(target_os = "linux")]
            Kind::Confined(Backend::Landlock) => fallback::build().map(|()| Self::Landlock),
            #[cfg(target_os = "macos")]
            Kind::Confined(Backend::Seatbelt) => crate::seatbelt::check().map(|()| Self::Seatbelt),
            Kind::Confined(_) => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    /// Runs in the fork server.
    pub fn send_sockets(&self, reply: &UnixStream, is_ipv6: bool) -> io::Result<()> {
        let sockets: io::Result<Vec<OwnedFd>> = match (self, is_ipv6) {
            #[cfg(target_os = "linux")]
            (Self::Namespaces(namespaces), _) => namespaces.sockets(is_ipv6, wire::MAX_FDS),
            _ => Err(io::ErrorKind::Unsupported.into()),
        };
        wire::send_fds(reply, 0, &Vec::from_iter(sockets?.iter().map(AsFd::as_fd)))
    }

    pub fn is_confined(&self) -> bool {
        !matches!(self, Self::Unconfined)
    }

    /// Runs in a monitor, and tells whether the thread that entered last can start this plan's program too.
    pub fn last_entry_suits(&self, plan: &Plan) -> bool {
        match (self, plan) {
            #[cfg(target_os = "linux")]
            (Self::Namespaces(namespaces), _) => namespaces.last_entry_suits(plan),
            _ => !self.is_confined(),
        }
    }

    /// Runs in a monitor, and frees what that has kept for its next call.
    pub fn release(&self) {
        #[cfg(target_os = "linux")]
        if let Self::Namespaces(namespaces) = self {
            namespaces.drop_last_view();
        }
    }

    /// Runs in a monitor. It either confines the calling thread, and with it all that the thread starts, or returns a
    /// command to wrap the program in.
    pub fn enter(&self, plan: &Plan) -> io::Result<Option<Command>> {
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
