//! The helper processes. None of this runs in the harness.
//!
//! - The **warden** stays outside the confinement, where no command can signal it, and ends everything.
//! - The **holder** keeps the namespaces, as their PID 1, and forks a keeper for each call.
//! - A **keeper** confines itself, starts the program and adopts its orphans, so it always knows the call's tree.

mod jail;
mod keeper;
mod process;
mod tree;
mod warden;

use crate::wire::HELPER_VARIABLE;

/// Runs before `main` in every binary that links this crate. A call in `main` would be out of reach of test binaries,
/// which would then run their tests again in place of the helper.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
static ENTRY: extern "C" fn() = become_helper_if_asked;

extern "C" fn become_helper_if_asked() {
    if let Some(kind) = std::env::var_os(HELPER_VARIABLE) {
        warden::run(&kind.to_string_lossy());
    }
}
