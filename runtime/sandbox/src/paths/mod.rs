//! Which paths a confinement may read and write.
//!
//! [`survey`] looks at the disk and produces marks, and [`zones`] folds them into one table. Mounts, Landlock rules,
//! the Seatbelt profile and [`Rules`] are all read off that table, which is why they agree.

mod credentials;
mod denial;
mod git;
mod resolve;
mod rules;
mod survey;
mod zones;

pub use denial::{Action, Denial, Reason};
pub use rules::Rules;
pub(crate) use survey::{Layout, Surveyor};
#[cfg(test)]
pub(crate) use zones::Mark;
pub(crate) use zones::{Access, Zones};
