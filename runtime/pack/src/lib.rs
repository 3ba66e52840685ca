//! Builds Rust guests for `wasm32-unknown-unknown` and turns them into plugin components.

mod component;
mod toolchain;
mod workspace;

pub use component::componentize;
pub use workspace::{Built, build};
