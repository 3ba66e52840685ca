//! Starts processes inside a confinement, and ends them all.
//!
//! A run makes one [`Sandbox`]. [`Sandbox::spawn`] starts a [`Command`] under a [`Confinement`], [`Sandbox::rules`]
//! applies the same confinement to file access in this process, and [`Sandbox::shutdown`] leaves nothing running.
//!
//! ```text
//! harness ── supervisor ── fork server ─┬─ monitor ── program ── ...
//!                                       └─ monitor ── program ── ...
//! ```
//!
//! The harness is large and never forks. It re-executes its own binary once for each temp folder, and that small
//! process does the forking. The helper takes over before `main`, so a binary that links this crate, a test binary
//! included, has nothing to call. `docs/using/sandbox.md` says what is enforced where.

mod backend;
mod caches;
mod child;
mod command;
mod confinement;
mod error;
mod file_limit;
mod fork_server;
mod git;
mod helper;
#[cfg(target_os = "linux")]
mod linux;
mod output;
mod paths;
mod remedy;
mod sandbox;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
mod streams;
mod temp;
mod wire;

pub use backend::{Backend, Enforcement, Report};
pub use child::{Child, Exit};
pub use command::{Command, Stdin};
pub use confinement::{Confinement, Limits, Mode, Protected};
pub use error::Error;
pub use file_limit::reserve_open_files;
pub use git::TakenBack;
pub use output::Output;
pub use paths::{Action, Choice, Denial, FolderIndex, Reason, Rules, Stamp, check_hidden, open_directly};
pub use rustix::process::Signal;
pub use sandbox::{Baseline, Sandbox};
pub use temp::remove as remove_temp;
