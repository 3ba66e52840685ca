//! The launcher: it turns a command line into rows, mounts them and waits. What a run does is up to its plugins.
//!
//! The launcher names no plugin, row or profile. It learns of bundles, profiles and commands from `profiles/index.yml`
//! and the user's profiles, and of an app's flags from the manifest of the app's plugin.

mod app;
pub mod arguments;
mod audit;
mod auth;
mod bundled;
pub mod command_line;
mod commands;
pub mod declaration;
mod dependencies;
mod diagnosis;
mod doctor;
mod embedded;
mod help;
mod index;
pub mod launch;
mod load;
pub mod log;
pub mod manual;
mod plan;
pub mod plugin;
pub mod report;
mod signals;
mod trace;
pub mod tree;
pub mod watch;
mod workspace;
