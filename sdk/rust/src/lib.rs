//! Write dsh plugins in Rust. A tool is one typed async function:
//!
//! ```no_run
//! use dsh_sdk::prelude::*;
//! use dsh_sdk::tools::{self, Call, Tool};
//!
//! #[derive(Deserialize, JsonSchema)]
//! struct Greet {
//!     /// Whom to greet.
//!     name: String,
//! }
//!
//! async fn greet(_: &Context, _: &Call, args: Greet) -> Result<String> {
//!     Ok(format!("Hello, {}!", args.name))
//! }
//!
//! struct Hello;
//! export!(Hello: tools::tool);
//!
//! impl Plugin for Hello {
//!     type Config = NoConfig;
//!     async fn apply(cx: Context, _: NoConfig) -> Result<()> {
//!         Tool::new("greet", "Greets someone.").register(&cx, greet).await
//!     }
//! }
//! # fn main() {}
//! ```
//!
//! Each WIT package is a module here, with its types and one submodule an interface:
//!
//! | To | Write | And name in [`export!`] |
//! |---|---|---|
//! | call a service | `shell::shell::run(cx, request).await` | |
//! | provide one | `impl shell::shell::Guest for MyPlugin` | `shell::shell` |
//! | listen to an event | `tools::result::listen(&cx, async \|cx, event\| …)` | `tools::result` |
//! | dispatch one | `tools::result::dispatch(cx, topic, \|\| event).await` | a waterfall, for its default |
//! | hand out a callback | [`Callback::new`], and [`Callback::target`] in `impl llm::chunks::Guest` | `llm::chunks` |
//!
//! Calls into the kernel work only inside it. Keep logic in plain functions over these types, and it can be
//! tested natively.

mod callback;
mod context;
mod error;
#[doc(hidden)]
pub mod event;
pub mod http;
#[doc(hidden)]
pub mod plugin;
mod registry;
mod spelling;
mod state;
mod system;
mod tokens;

pub mod attachments;
pub mod commands;
pub mod completion;
pub mod files;
pub mod injection;
pub mod jobs;
pub mod llm;
pub mod sandbox;
pub mod schema;
pub mod session;
pub mod spill;
pub mod sse;
pub mod stash;
pub mod subagent;
pub mod subprocess;
pub mod system_prompt;
pub mod task;
pub mod text;
pub mod tools;

#[doc(hidden)]
#[allow(clippy::all, unused_imports, rustdoc::all)]
pub mod wit {
    pub use wit_bindgen::rt;
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

/// Re-exports a package's interfaces together with its types.
macro_rules! packages {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        pub mod $name {
            pub use crate::wit::$name::{types::*, *};
        }
    )*};
}

packages! {
    /// Agents, their inbox and the loop that drives them.
    agent,
    /// Asking a person before something happens.
    approval,
    /// Measuring and shortening conversations.
    compaction,
    /// Running code that a model wrote.
    code,
    /// The files of the world that the agent works in.
    fs,
    /// Objectives that outlast a turn.
    goal,
    /// Events that the kernel itself dispatches.
    internal,
    /// Questions to language servers.
    lsp,
    /// Putting questions to the person that an agent works for.
    questions,
    /// Session events on their way to a collector.
    session_telemetry,
    /// A persona, tools and plugins for an agent, under one name.
    preset,
    /// The user's `settings.yaml`.
    settings,
    /// Running one shell command.
    shell,
    /// Instructions that a model loads when it needs them.
    skill,
    /// The profiles that run many sessions.
    surface,
    /// Interactive shells on pseudo-terminals.
    terminals,
    /// What a session is called.
    title,
    /// The web app's own services.
    ui,
    /// Searching the web and fetching pages.
    web,
    /// Scripts that direct many subagents.
    workflow,
}

pub use crate::wit::structured_output;
pub use error::{Error, Result};
pub use event::Next;
pub use plugin::{Manifest, NoConfig, Plugin};
pub use registry::{Entry, Registry};
pub use state::State;
pub use system::{monotonic, now, random, uuid};
pub use tokens::Effect;
pub use wit::background;
pub use wit::kernel::basics::{Level, log};
pub use wit::kernel::fiber::{ListenOptions, available};
pub use wit::kernel::types::{
    Blob, Callback, Canceller, Confinement, Context, Emit, Other, Parallel, SandboxMode, Scope, Serial, Waterfall,
};
pub use wit::kernel::{children, library, workers};
pub use wit::{headless, host, own, plan};

/// What nearly every plugin uses.
pub mod prelude {
    pub use crate::{Callback, Context, Error, Manifest, NoConfig, Plugin, Result, State, export};
    pub use schemars::JsonSchema;
    pub use serde::{Deserialize, Serialize};
}
