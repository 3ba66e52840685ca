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
pub mod manual;
mod needs;
pub mod plugin;
mod recipe;
mod signals;
mod trace;
pub mod tree;
pub mod watch;
mod workspace;
