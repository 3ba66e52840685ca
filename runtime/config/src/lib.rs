//! Turns bundles, profiles and patch files into the rows that a run mounts.
//!
//! 1. [`Environment::load`] resolves the home and reads the `.env` files.
//! 2. [`Profile::load`] stacks the patch layers. Nothing is evaluated yet, and [`Profile::dump`] shows the result.
//! 3. [`Profile::compose`] expands groups and includes into a flat list of [`Row`]s.
//! 4. [`Row::evaluate`] gives a row's config and grants, each time that the row starts.
//!
//! [`Document`] edits a YAML text and keeps its comments. [`PatchFile`] and [`Credentials::edited`] are built on it.
//!
//! The crate reads files and writes none. It takes the process's variables and working directory from its caller,
//! and knows nothing of what a row does.

mod compose;
mod credentials;
mod dotenv;
mod dump;
mod entry;
mod environment;
mod error;
mod evaluate;
mod files;
mod js;
mod nearest;
mod patch_file;
mod plugin;
mod profile;
mod row;
mod schema;
mod settings;
mod source;
mod standalone;
mod switches;
mod tree;
mod yaml;

pub use compose::Composition;
pub use credentials::{Credential, CredentialSource, Credentials};
pub use dotenv::parse as parse_dotenv;
pub use environment::{Environment, Variables};
pub use error::{Error, Result};
pub use evaluate::Evaluated;
pub use files::{read_text, read_text_lossy};
pub use js::{ServiceRead, ServiceValues};
pub use nearest::nearest;
pub use patch_file::PatchFile;
pub use plugin::{Plugin, Script};
pub use profile::{Builtins, Profile};
pub use row::{Positions, Restart, Row};
pub use source::Position;
pub use standalone::{parse_document, parse_yaml, read_rows};
pub use yaml::Document;

/// Settings that make every run of a property test the same.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases: 512, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
