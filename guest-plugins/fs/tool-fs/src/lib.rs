//! `read`, `write` and `edit`, over the `fs` seam.

mod change;
mod diff;
mod edit;
mod file;
mod read;
mod replace;
mod shown;
mod window;
mod write;

use dsh_sdk::fs;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox;
use dsh_sdk::tools::{self, Tool};
use std::num::NonZeroUsize;

struct ToolFs;
export!(ToolFs: tools::tool, fs::write_intent, fs::edit_intent);

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// The most lines that one `read` shows.
    read_limit: NonZeroUsize,
    /// Longer lines are cut, in characters.
    read_max_line_length: NonZeroUsize,
    /// The most text that one `read` shows.
    read_max_bytes: NonZeroUsize,
    /// Larger files are read in pieces of this size.
    read_stream_min_size: NonZeroUsize,
    /// The largest file that `edit` reads or produces. The row needs several times as much memory.
    edit_max_bytes: NonZeroUsize,
    /// The largest file whose text a change returns to programs as `before` and `after`.
    diff_basis_max_bytes: NonZeroUsize,
}

impl Default for Config {
    fn default() -> Self {
        let positive = |number| NonZeroUsize::new(number).expect("defaults are positive");
        Self {
            read_limit: positive(2000),
            read_max_line_length: positive(2000),
            read_max_bytes: positive(50 << 10),
            read_stream_min_size: positive(1 << 20),
            edit_max_bytes: positive(32 << 20),
            diff_basis_max_bytes: positive(1 << 20),
        }
    }
}

impl State for Config {}

impl Plugin for ToolFs {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        config.install();
        Tool::new("read", read::DESCRIPTION).read_only().register(&cx, read::run).await?;
        Tool::new("write", write::DESCRIPTION).register(&cx, write::run).await?;
        Tool::new("edit", edit::DESCRIPTION).register(&cx, edit::run).await
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(sandbox::policy::NAME);
    }
}
