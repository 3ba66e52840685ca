//! JavaScript plugins that were written for deepseek-harness: fetching them from an npm registry, finding what they ask
//! for, and turning their rows into rows of the plugin that runs them.

mod dependencies;
mod imports;
mod manifest;
mod offer;
mod package;
mod patch;
mod registry;
mod rows;
mod support;
mod usage;

pub use offer::Offer;
pub use package::{Fetched, Package, Versions, fetch, fetch_pinned};
pub use rows::{prepare_rows, runner_settings};
