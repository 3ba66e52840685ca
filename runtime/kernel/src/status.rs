/// Where a fiber is in its life. One transition runs at a time; changes meanwhile are seen when it ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FiberState {
    /// Some inject has no provider.
    Pending,
    Loading,
    Active,
    Unloading,
    /// Says why. It starts again when its row is replaced or a provider changes.
    Failed(String),
}

/// A fiber as it is now.
#[derive(Clone, Debug)]
pub struct Status {
    pub id: String,
    pub optional: bool,
    pub state: FiberState,
    /// The injects that have no provider.
    pub missing: Vec<String>,
    /// Its live effects, oldest first, such as `listener tools/result`.
    pub effects: Vec<String>,
}

/// `from` calls a service of `to`, or dispatches an event that `to` listens to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    pub from: String,
    pub to: String,
    pub is_event: bool,
    /// As grants spell it.
    pub interface: String,
}
