//! What a call may do, and what no call may.

use std::fmt;
use std::path::PathBuf;

/// How much may be written. Modes are ordered from the narrowest to the widest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mode {
    /// Nothing is writable.
    #[default]
    ReadOnly,
    /// The roots and the temp folder are writable.
    WorkspaceWrite,
    /// Commands are not confined at all. They still end with the run.
    DangerFullAccess,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ReadOnly => "read-only",
            Self::WorkspaceWrite => "workspace-write",
            Self::DangerFullAccess => "danger-full-access",
        })
    }
}

/// The bounds of one call. The default may read what is not hidden, and nothing more.
///
/// Paths are absolute host paths. One that leads through a symlink inside a root or the temp folder is ignored,
/// because a command could have planted that link: canonicalise what the user names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Confinement {
    pub mode: Mode,
    /// The folders that [`Mode::WorkspaceWrite`] opens. The first is the workspace.
    pub roots: Vec<PathBuf>,
    /// From [`Sandbox::new_temp`](crate::Sandbox::new_temp). Calls with the same one share namespaces.
    pub temp: Option<PathBuf>,
    /// Whether the outside network is open.
    pub network: bool,
    /// Exceptions to the hidden paths. They need not exist yet.
    pub readable: Vec<PathBuf>,
}

/// The harness's own files. They need not exist yet.
#[derive(Clone, Debug, Default)]
pub struct Protected {
    /// Unreadable, except for a root or a [`Confinement::readable`] path strictly inside: the harness home.
    pub hidden: Vec<PathBuf>,
    /// Unreadable and unwritable, whatever the roots and exceptions: the compile cache.
    pub sealed: Vec<PathBuf>,
    /// Unwritable even inside a root: loaded patch files and components.
    pub read_only: Vec<PathBuf>,
}
