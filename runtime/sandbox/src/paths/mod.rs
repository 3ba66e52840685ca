//! Which paths a confinement may read and write.
//!
//! [`layout`] looks at the disk and produces path rules, and [`zones`] folds them into one table. Mounts, Landlock
//! rules, the Seatbelt profile and [`Rules`] are all derived from that table, which is why they agree.

mod credentials;
mod denial;
mod direct;
mod git;
mod index;
mod layout;
mod private;
mod resolve;
mod rules;
mod zones;

pub use denial::{Action, Denial, Reason};
pub use direct::open_directly;
pub use index::{Choice, FolderIndex, Stamp};
pub(crate) use layout::{Layout, LayoutBuilder};
pub use private::check_hidden;
pub(crate) use resolve::{resolve, resolve_with};
pub use rules::Rules;
#[cfg(test)]
pub(crate) use zones::PathRule;
pub(crate) use zones::{Access, Zones};
