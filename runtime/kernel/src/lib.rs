//! Runs WebAssembly components as plugins: one store each, wired by key, with every registration undone on unload.
//!
//! The kernel knows no seam and no agent. It learns what a component provides, needs and listens to from the
//! component's type, by the rules in `wit/plugin.wit`. What plugins can do to the machine comes from the embedder,
//! through [`Capabilities`].
//!
//! [`Kernel::load`] compiles a [`Plugin`]. [`Kernel::mount`] gives each [`Row`] a fiber, which starts an
//! [`Instance`] whenever the row's injects have providers.

mod admission;
mod api;
mod blob;
mod cache;
mod call;
mod children;
mod context;
mod dispatch;
mod dormancy;
mod effects;
mod error;
mod fiber;
mod forward;
mod freshness;
mod grants;
mod handles;
mod injection;
mod instance;
mod interfaces;
mod internal;
mod json;
mod kernel;
mod key;
mod library;
mod limits;
mod loading;
mod manifest;
mod outline;
mod payload;
mod plugin;
mod prefetch;
mod registering;
mod registration;
mod remote;
mod row;
mod schema;
mod settings;
mod source;
mod stack;
mod status;
mod store;
mod summary;
mod transaction;
mod usage;
mod watchdog;
mod wiring;
mod workers;

pub use api::bindings::dsh::kernel::types::{self, Confinement, Error, SandboxMode};
pub use blob::{Blob, Bytes};
pub use call::ClockPause;
pub use context::{Authority, Context};
pub use effects::Effect;
pub use grants::missing_grants;
pub use handles::Callback;
pub use instance::{Charge, Instance};
pub use kernel::{Bundled, Capabilities, Kernel, Watch};
pub use limits::{LimitExceeded, Limits};
pub use loading::PluginRef;
pub use manifest::Manifest;
pub use plugin::Plugin;
pub use remote::Method;
pub use row::{Row, ServiceValues, Settings};
pub use source::Source;
pub use status::{FiberState, Link, Status};
pub use store::State;
pub use summary::{Summary, short_name};
pub use transaction::{Dependence, ReconcileError};
pub use usage::{Denial, Report, Usage};
