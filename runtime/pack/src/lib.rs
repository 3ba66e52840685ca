//! Builds Rust guests for `wasm32-unknown-unknown` and turns them into plugin components.

mod component;
mod repack;
pub mod toolchain;
mod workspace;

pub use component::{componentize, manifest, stamp, stamped};
pub use workspace::{Built, build};
