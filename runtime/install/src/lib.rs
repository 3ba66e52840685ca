//! Fetches community plugins and bundles, says what they ask for, pins them in a profile, and publishes them.
//!
//! Nothing here runs a plugin. [`Location::fetch`] gives an [`Artifact`], [`Offer::of`] reads it, [`consent`] puts it
//! in words, and [`Installation`] changes the profile.

mod artifact;
mod bundle;
pub mod consent;
mod glossary;
mod grant;
mod installation;
mod location;
mod oci;
mod offer;
mod transfer;
mod undo;

pub use artifact::{Artifact, check_pin};
pub use grant::Grant;
pub use installation::{Installation, Pin};
pub use location::Location;
pub use offer::{Neighbours, Offer};
