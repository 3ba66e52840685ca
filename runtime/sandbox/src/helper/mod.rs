//! The helper processes. None of this runs in the harness.
//!
//! - The **supervisor** stays outside the confinement, where no command can signal it, and kills everything at the end.
//! - The **fork server** holds the namespaces, as their PID 1, and forks the monitors.
//! - A **monitor** has one call at a time. It starts the program from a confined thread and adopts its orphans, so it
//!   always knows the call's tree.

mod fork_server;
mod isolation;
mod launcher;
mod limits;
mod monitor;
mod process;
mod program;
mod supervisor;
pub(crate) mod tree;

use crate::wire::HELPER_VARIABLE;
pub(crate) use tree::command_ids;

/// Runs before `main` in every binary that links this crate. Test binaries cannot add a call to their `main`, so
/// without this they would run their tests again in place of the helper.
///
/// The number makes LLD put it after all other constructors. Until mimalloc's has run, that maps each page anew.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array.65537"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
static ENTRY: extern "C" fn() = become_helper_if_asked;

extern "C" fn become_helper_if_asked() {
    if let Some(kind) = std::env::var_os(HELPER_VARIABLE) {
        supervisor::run(&kind.to_string_lossy());
    }
}
