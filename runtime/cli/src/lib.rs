//! The launcher: it turns a command line into rows, mounts them and waits. What a run does is up to its plugins.

pub mod arguments;
mod auth;
mod bundled;
mod diagnosis;
mod doctor;
pub mod last_line;
pub mod launch;
mod load;
pub mod log;
mod needs;
pub mod plugin;
mod signals;
pub mod tree;
pub mod watch;
mod workspace;
