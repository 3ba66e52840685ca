//! Child plugins for work that may hang or crash.

pub use crate::wit::kernel::workers::*;

impl Limit {
    /// The limit that made a call to the worker `name` fail with `error`, if there was one. Ask before you [`kill`]
    /// the worker.
    pub fn from_error(name: &str, error: &crate::Error) -> Option<Self> {
        // An oversized argument or result fails the call without ending the worker.
        exceeded_limit(name).or_else(|| error.is("TOO_LARGE").then_some(Self::Message))
    }
}
