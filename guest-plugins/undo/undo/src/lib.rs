//! Decides which tool calls need the workspace recorded first. The work is done by the child `undo-store`, which is
//! mounted for the first such call, so that a run which only reads never loads it.

mod slash_commands;

use dsh_sdk::children::{self, ChildRow, Component};
use dsh_sdk::prelude::*;
use dsh_sdk::task::Mutex;
use dsh_sdk::tools::{self, Call, Outcome, ToolKind, Traits};
use dsh_sdk::undo::{Report, Request, store, undo};
use dsh_sdk::{ListenOptions, Next, available, commands, injection, warn};
use serde_json::json;
use std::num::NonZeroU32;

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// The folder of the store.
    #[schemars(extend("format" = "path"))]
    root: String,
    /// Past this size, the store drops its oldest records. The copy of a workspace may take a quarter of it.
    max_store_mb: NonZeroU32,
    /// A larger file is not covered.
    #[schemars(range(max = 256))]
    max_file_mb: NonZeroU32,
    /// A workspace with more files and folders than this is not covered.
    max_files: NonZeroU32,
}

impl Default for Config {
    fn default() -> Self {
        let [max_store_mb, max_file_mb, max_files] = [2048, 32, 200_000].map(|limit| NonZeroU32::new(limit).unwrap());
        Self { root: String::new(), max_store_mb, max_file_mb, max_files }
    }
}

struct Undo {
    cx: Context,
    config: Config,
    mounting: Mutex<()>,
}
impl State for Undo {}
export!(Undo: undo, tools::execute, commands::command, injection);

impl Plugin for Undo {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        if !config.root.starts_with('/') {
            return Err(Error::config(format!("root must be an absolute path, not {:?}", config.root)));
        }
        let this = Self { cx, config, mounting: Mutex::new(()) }.install();
        tools::execute::listen_with(&this.cx, ListenOptions::unless("read-only"), record_first)?;
        injection::inject(&this.cx, &[commands::registry::NAME], async |cx| slash_commands::register(&cx).await)?;
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(store::NAME).optional(commands::registry::NAME);
    }
}

impl undo::Guest for Undo {
    async fn run(cx: &Context, request: Request) -> Result<Report> {
        Self::get().mount_store().await?;
        store::run(cx, request).await
    }
}

impl Undo {
    async fn mount_store(&self) -> Result<()> {
        let _mounting = self.mounting.lock().await;
        if available(store::NAME) {
            return Ok(());
        }
        let grants = json!({
            "provide": ["undo/store"],
            "call": ["fs", "session/archive", "session/custody", "session/log", "session/store"],
            "listen": ["session/appending", "session/disposed"],
            "confine": true,
            "fs": [{"path": "/", "access": "write"}],
            "storage": [self.config.root],
        });
        let child = ChildRow {
            name: "store".into(),
            component: Component::Bundled("undo-store".into()),
            config: serde_json::to_string(&self.config)?,
            grants: grants.to_string(),
            extra: None,
        };
        children::mount(&self.cx, child).await
    }
}

/// Undo is no guard, so a call runs even if the workspace can't be recorded.
async fn record_first(cx: &Context, call: Call, next: Next<'_, Call, Outcome>) -> Result<Outcome> {
    if let Some(agent) = call.agent.clone().filter(|_| call.traits.as_ref().is_some_and(may_write)) {
        let record = async {
            Undo::get().mount_store().await?;
            store::before_write(cx, agent).await
        };
        if let Err(error) = record.await
            && !cx.is_cancelled()
        {
            warn!("Undo does not cover this call: {error}");
        }
    }
    next.run(cx, call).await
}

/// The mode does not count, because a call can ask for a wider one.
fn may_write(traits: &Traits) -> bool {
    !traits.read_only && !traits.asks_user() && matches!(traits.kind(), None | Some(ToolKind::Edit | ToolKind::Execute))
}
