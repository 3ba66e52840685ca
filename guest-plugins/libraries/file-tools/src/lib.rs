//! The file tools, over the `fs` seam.

mod alignment;
mod change;
mod diff;
mod edit;
mod editor;
mod encoding;
mod excerpt;
mod file;
mod image;
mod masks;
mod missing;
mod normalize;
mod preview;
mod read;
mod replace;
mod window;
mod write;

use dsh_sdk::prelude::*;
use dsh_sdk::tools::{Tool, ToolKind};
use std::num::NonZeroUsize;

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Config {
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

/// Registers `read`, `write` and `edit`. The plugin must export `tools::tool`, `tools::preview`, `fs::write_intent`
/// and `fs::edit_intent`.
pub async fn register_text_tools(cx: &Context, config: Config) -> Result<()> {
    config.install();
    preview::offer(cx, ["write", "edit"])?;
    Tool::new("read", read::DESCRIPTION).read_only().kind(ToolKind::Read).paged().register(cx, read::run).await?;
    Tool::new("write", write::DESCRIPTION).kind(ToolKind::Edit).register(cx, write::run).await?;
    Tool::new("edit", edit::DESCRIPTION).kind(ToolKind::Edit).register(cx, edit::run).await
}

pub async fn register_read_image(cx: Context) -> Result<()> {
    Tool::new("read_image", image::DESCRIPTION).read_only().kind(ToolKind::Read).register(&cx, image::run).await
}

/// Registers `str_replace_editor`, whose `view` command shows at most `max_chars` characters.
pub async fn register_editor(cx: &Context, description: Option<&str>, max_chars: NonZeroUsize) -> Result<()> {
    Config { read_max_bytes: max_chars, ..Config::default() }.install();
    preview::offer(cx, ["str_replace_editor"])?;
    Tool::new("str_replace_editor", description.unwrap_or(editor::DESCRIPTION))
        .kind(ToolKind::Edit)
        .register(cx, editor::run)
        .await
}
