//! Records what each turn changes in a workspace, shows it and takes it back.
//!
//! A workspace has one [mirror](mirror), a copy of its files as they were last seen. A [span](span) runs from a turn's
//! first call that can write to the turn's end. What the mirror learns meanwhile becomes a [record](record), which holds
//! both versions of each changed file. A session's [ledger](ledger) lists its records and its undos.
//!
//! | In the store | Is |
//! |---|---|
//! | `workspaces/KEY/` | A mirror |
//! | `records/TIME-SIZE-ID` | A record |
//! | `sessions/KEY` | A ledger |
//! | `locks/` | The locks of workspaces. One covers the mirror and the ledgers of the workspace's sessions. |

mod actions;
mod activity;
mod change;
mod compare;
mod disk;
mod eviction;
mod ledger;
mod merge;
mod mirror;
mod pack;
mod patch;
mod record;
mod recorder;
mod restore;
mod session;
mod span;
mod wording;
mod workspace;

use dsh_sdk::fs::fs;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{appending, archive, custody, disposed};
use dsh_sdk::undo::{Report, Request, store};
use recorder::Recorder;

/// The row `undo` passes its config on.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Config {
    root: String,
    max_store_mb: u32,
    max_file_mb: u32,
    max_files: u32,
}
impl State for Config {}

impl Config {
    fn max_store_bytes(&self) -> u64 {
        u64::from(self.max_store_mb) << 20
    }

    fn max_file_bytes(&self) -> u64 {
        u64::from(self.max_file_mb) << 20
    }
}

struct UndoStore;
export!(UndoStore: store, appending, disposed);

impl Plugin for UndoStore {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        config.install();
        Recorder::start(cx)
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(archive::NAME).optional(custody::NAME).optional(fs::NAME);
    }
}

impl store::Guest for UndoStore {
    async fn before_write(cx: &Context, agent: String) -> Result<()> {
        Recorder::get().before_write(cx, &agent).await
    }

    async fn run(cx: &Context, request: Request) -> Result<Report> {
        actions::run(cx, request).await
    }
}
