//! Shared code for the plugins that give a model instructions: reading files that a workspace controls, framing their
//! text, and tracking what a conversation holds already.

pub mod disk;
pub mod frame;
mod notes;
pub mod path;
mod step;

pub use notes::{NoteTracker, note};
pub use step::follows_read_only_step;
