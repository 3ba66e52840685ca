//! The limits of one call, and the paths that are protected from every call.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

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

/// The limits of one call. The default allows reading whatever is not hidden, and nothing more.
///
/// Paths are absolute host paths. A path that leads through a symlink inside a root or the temp folder is ignored,
/// because a command could have planted that link. Callers should therefore canonicalise the paths that the user names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Confinement {
    pub mode: Mode,
    /// The folders that [`Mode::WorkspaceWrite`] makes writable. The first is the workspace.
    pub roots: Vec<PathBuf>,
    /// A folder from [`Sandbox::new_temp`](crate::Sandbox::new_temp). Calls with the same folder share namespaces.
    pub temp: Option<PathBuf>,
    /// Whether the outside network is open.
    pub network: bool,
    /// Ports on the loopback that the caller serves to the command, or lets it reach. They matter where commands have no
    /// [loopback of their own](crate::Sandbox::has_own_loopback).
    pub open_ports: Vec<u16>,
    pub limits: Limits,
    /// Exceptions to the hidden paths. They need not exist yet.
    pub readable: Vec<PathBuf>,
    /// Paths and globs that nothing makes readable. A relative one starts at the workspace, and `~` is the user's home.
    pub hidden: Vec<String>,
    /// Whether package managers use the workspace's [lasting caches](crate::Sandbox::with_caches), or else the temp
    /// folder.
    pub has_own_caches: bool,
    /// Whether the caller's proxy lets commands reach some hosts.
    pub has_hosts: bool,
}

/// What a program and its descendants may use together. Each has a default, and 0 lifts the limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Limits {
    pub processes: Option<u64>,
    pub memory_mb: Option<u64>,
}

/// The harness's own files. They need not exist yet.
#[derive(Clone, Debug, Default)]
pub struct Protected {
    /// Paths that are unreadable, except for a root or a [`Confinement::readable`] path strictly inside them. The
    /// harness home is one.
    pub hidden: Vec<PathBuf>,
    /// Paths that are unreadable and unwritable, whatever the roots and exceptions. The compile cache is one.
    pub sealed: Vec<PathBuf>,
    /// Paths that are unwritable even inside a root, such as loaded patch files and components.
    pub read_only: Vec<PathBuf>,
}
