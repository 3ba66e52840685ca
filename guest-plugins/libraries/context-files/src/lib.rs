//! What the plugins that brief a model share: reading files that a workspace controls, framing their text, and
//! knowing what a conversation holds already.

pub mod disk;
pub mod frame;
pub mod path;
mod step;
mod told;

pub use step::follows_a_look;
pub use told::{Told, note};
