//! The state of fibers, as the embedder sees it.

/// The state of a fiber. One transition runs at a time, and changes that arrive during it are handled when it ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FiberState {
    /// Some inject has no provider.
    Pending,
    Loading,
    Active,
    Unloading,
    /// The fiber failed for this reason. It starts again when its row is replaced or a provider changes.
    Failed(String),
}

/// A snapshot of one fiber.
#[derive(Clone, Debug)]
pub struct Status {
    pub id: String,
    pub optional: bool,
    pub state: FiberState,
    /// The injects that have no provider.
    pub missing: Vec<String>,
    /// The fiber's live effects, oldest first, such as `listener tools/result`.
    pub effects: Vec<String>,
}

/// `from` calls a service of `to`, or dispatches an event that `to` listens to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    pub from: String,
    pub to: String,
    pub is_event: bool,
    /// The interface's short name, as in grants.
    pub interface: String,
}
