//! What was denied, and why.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the sandbox denies {action} {}: {reason}", path.display())]
pub struct Denial {
    pub action: Action,
    pub path: PathBuf,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read,
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    ReadOnlyMode,
    OutsideRoots,
    /// The path is in [`Protected::hidden`](crate::Protected::hidden).
    Hidden,
    /// The path is in [`Protected::sealed`](crate::Protected::sealed).
    Sealed,
    /// The path is in [`Protected::read_only`](crate::Protected::read_only).
    Loaded,
    /// A well-known credential store or an agent's socket.
    Credentials,
    /// The path is in [`Confinement::hidden`](crate::Confinement::hidden).
    Private,
    /// The host's `/run`, `/tmp` or `/dev`, or another temp folder.
    HostRuntime,
    /// A process's folder in `/proc`, or kernel memory.
    ProcessState,
    /// The hooks or the `.git` pointer of a root's repository.
    Git,
}

impl Reason {
    /// Whether [`Mode::DangerFullAccess`](crate::Mode::DangerFullAccess) lifts the denial, so that asking for a
    /// wider mode is worth suggesting.
    pub fn is_lifted_by_wider_mode(self) -> bool {
        !matches!(self, Self::Sealed | Self::Private | Self::Loaded | Self::ProcessState)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "reading",
            Self::Write => "writing",
        })
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ReadOnlyMode => "the mode is read-only",
            Self::OutsideRoots => "it is outside the workspace and the other writable folders",
            Self::Hidden => "the harness's own files are hidden",
            Self::Sealed => "the stored credentials and the compile cache are sealed",
            Self::Loaded => "loaded patch files and components are read-only",
            Self::Credentials => "credential stores are hidden",
            Self::Private => "the user's `hide` setting hides it",
            Self::HostRuntime => "the host's runtime files, temp files and devices are hidden",
            Self::ProcessState => "the state of running processes is hidden",
            Self::Git => "the repository's hooks and .git pointer are read-only",
        })
    }
}
