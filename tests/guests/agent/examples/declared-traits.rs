//! Offers the same tool twice: `declared` with the traits that the config lists, and `plain` with none.

use dsh_sdk::prelude::*;
use dsh_sdk::tools::{self, Call, Tool, ToolKind};

#[derive(Deserialize, JsonSchema)]
struct Config {
    traits: Vec<Trait>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Trait {
    Paged,
    ReadsJobs,
    AsksUser,
    ReadsFiles,
}

struct DeclaredTraits;
export!(DeclaredTraits: tools::tool);

impl Plugin for DeclaredTraits {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let declared = config.traits.iter().fold(Tool::new("declared", ""), |tool, wanted| match wanted {
            Trait::Paged => tool.paged(),
            Trait::ReadsJobs => tool.reads_jobs(),
            Trait::AsksUser => tool.asks_user(),
            Trait::ReadsFiles => tool.read_only().kind(ToolKind::Read),
        });
        declared.register(&cx, run).await?;
        Tool::new("plain", "").register(&cx, run).await
    }
}

/// Returns over 2000 bytes that differ at each call.
async fn run(_: &Context, _: &Call, _: NoConfig) -> Result<String> {
    Ok(format!("{} {}", dsh_sdk::random(), "x".repeat(2000)))
}
