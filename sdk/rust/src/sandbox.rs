//! Deciding a confinement, putting commands inside it, and letting a tool ask for a wider one.

mod denial;
mod escalate;

pub use crate::wit::sandbox::{types::*, *};
pub use denial::{Denial, DeniedHosts, Remedy};
pub use escalate::{Escalate, EscalateCommand, ask_for_host};

impl crate::Confinement {
    /// The hosts that are open although the network is closed.
    pub fn hosts(&self) -> Vec<String> {
        crate::extra::get_as(&self.extra, "hosts").unwrap_or_default()
    }
}
