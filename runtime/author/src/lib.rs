//! Makes and builds plugin projects, from the WIT and the SDKs that are inside the binary.
//!
//! A project is a folder with a `plugin.yml`. [`Project::build`] unpacks what its language needs into `.dsh`, gets the
//! toolchain, and writes `plugin.wasm`.

mod c;
mod c_glue;
mod embedded;
mod js;
mod js_types;
mod last_build;
mod other;
mod project;
mod python;
mod reference;
mod rust;
mod shapes;
mod toolchain;
mod wit;
mod world;

pub use project::{Language, Project};
pub use reference::reference;
pub use toolchain::Job;
