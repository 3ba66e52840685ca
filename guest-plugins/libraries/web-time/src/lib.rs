//! The shell parser's cache names these types, but reads no clock. The real crate links wasm-bindgen, whose imports no
//! component can have.

pub use std::time::*;
