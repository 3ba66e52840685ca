//! The files of the machine that the agent works on.

pub use crate::wit::fs::{types::*, *};
use serde::{Deserialize, Serialize};

/// How much of a file the model knows after a call. It is the field `seen` of an [`Observation`]'s `extra`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Seen {
    /// The result shows the whole file.
    #[default]
    All,
    /// The result shows these lines whole. Each range includes both of its ends, and lines count from 1.
    Part { lines: Vec<(u64, u64)>, total: Option<u64> },
    /// The model wrote all of it.
    Written,
    /// The model changed a part, and knows as much of the rest as before.
    Edited,
}

impl Observation {
    pub fn seen(&self) -> Seen {
        crate::extra::get_as(&self.extra, "seen").unwrap_or_default()
    }
}
