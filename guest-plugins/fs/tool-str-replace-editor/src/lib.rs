//! The `str_replace_editor` tool.

use dsh_sdk::prelude::*;
use dsh_sdk::{fs, sandbox, tools};
use std::num::NonZeroUsize;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Config {
    /// The most text that `view` shows; 16000 by default.
    max_output_chars: Option<NonZeroUsize>,
    /// What the model is told of the tool, in place of the usual.
    description: Option<String>,
}

struct Editor;
export!(Editor: tools::tool, tools::preview, fs::write_intent, fs::edit_intent);

impl Plugin for Editor {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let max_chars = config.max_output_chars.unwrap_or(const { NonZeroUsize::new(16_000).unwrap() });
        dsh_file_tools::register_editor(&cx, config.description.as_deref(), max_chars).await
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(sandbox::policy::NAME);
    }
}
