//! One tool, whose name the config gives.

use dsh_sdk::prelude::*;
use dsh_sdk::tools::{self, Call, Tool};

#[derive(Deserialize, JsonSchema)]
struct Config {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The text to repeat.
    text: String,
}

struct NamedTool;
export!(NamedTool: tools::tool);

impl Plugin for NamedTool {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let repeat = async |_: &Context, _: &Call, arguments: Arguments| Ok(arguments.text);
        Tool::new(&config.name, "Repeats a text.").register(&cx, repeat).await
    }
}
