//! Confinement on Linux. All of it runs in the helpers, except [`landlock_version`].

mod devices;
pub(crate) mod fallback;
mod kept_view;
mod mediator;
mod mount;
mod namespaces;
mod privileges;
mod ruleset;
mod seccomp;
mod sources;
mod view;

pub(crate) use namespaces::Namespaces;
pub(crate) use ruleset::landlock_version;
