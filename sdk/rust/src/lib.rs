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

mod caching;
mod callback;
mod context;
mod enum_names;
mod error;
#[doc(hidden)]
pub mod event;
mod executor;
pub mod http;
mod per_agent;
#[doc(hidden)]
pub mod plugin;
mod registry;
mod state;
mod system;
mod tokens;

pub mod approval;
pub mod attachments;
pub mod commands;
pub mod completion;
pub mod extra;
pub mod files;
pub mod fs;
pub mod injection;
pub mod jobs;
pub mod llm;
pub mod sandbox;
pub mod schema;
pub mod session;
pub mod shell;
pub mod skill;
pub mod spill;
pub mod sse;
pub mod stash;
pub mod subagent;
pub mod subprocess;
pub mod system_prompt;
pub mod task;
pub mod text;
pub mod tools;
pub mod workers;

#[doc(hidden)]
#[allow(clippy::all, unused_imports, rustdoc::all)]
pub mod wit {
    /// wit-bindgen's runtime, with our executor.
    pub mod rt {
        pub use wit_bindgen::rt::*;
        pub mod async_support {
            pub use crate::executor::{callback, start_task};
            pub use wit_bindgen::rt::async_support::*;
        }
    }
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

/// This allocator is smaller and quicker than the standard library's.
#[cfg(target_family = "wasm")]
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();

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
    /// Work that goes on after an agent's turn.
    background,
    /// Measuring and shortening conversations.
    compaction,
    /// Running code that a model wrote.
    code,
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
    /// The profiles that run many sessions.
    surface,
    /// Interactive shells on pseudo-terminals.
    terminals,
    /// What a session is called.
    title,
    /// The web app's own services.
    ui,
    /// Taking back what a session did to its workspace.
    undo,
    /// Searching the web and fetching pages.
    web,
    /// Scripts that direct many subagents.
    workflow,
}

pub use crate::wit::structured_output;
pub use caching::{Cached, Changes};
pub use error::{Error, Result};
pub use event::Next;
pub use per_agent::PerAgent;
pub use plugin::{AppManifest, Manifest, NoConfig, Plugin};
pub use registry::{Entry, Registry};
pub use state::State;
pub use system::{monotonic, now, random, uuid};
pub use tokens::Effect;
pub use wit::kernel::basics::{Level, log};
pub use wit::kernel::fiber::{ListenOptions, available};
pub use wit::kernel::types::{
    Blob, Callback, Canceller, Confinement, Context, Emit, Other, Parallel, SandboxMode, Scope, Serial, Waterfall,
};
pub use wit::kernel::{children, library};
pub use wit::{headless, host, own, plan};

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for headless::types::Limits {
    fn default() -> Self {
        Self { steps: None, tokens: None, milliseconds: None }
    }
}

/// What nearly every plugin uses.
pub mod prelude {
    pub use crate::{Callback, Context, Error, Manifest, NoConfig, Plugin, Result, State, export};
    pub use schemars::JsonSchema;
    pub use serde::{Deserialize, Serialize};
}
