//! Fetches community plugins and bundles, says what they ask for, pins them in a profile, and publishes them.
//!
//! Nothing here runs a plugin. [`Location::fetch`] gives an [`Artifact`], [`Candidate::load`] reads it, [`consent`]
//! describes it to the user, and [`Installation`] changes the profile.

mod artifact;
mod bundle;
mod candidate;
pub mod consent;
mod explain;
mod grant;
mod installation;
mod location;
pub mod npm;
mod oci;
mod transaction;
mod transfer;

pub use artifact::{Artifact, check_pin};
pub use candidate::{Candidate, TargetProfile};
pub use grant::Grant;
pub use installation::{Installation, Pin};
pub use location::Location;
pub use transaction::Transaction;
