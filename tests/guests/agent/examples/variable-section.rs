//! A section of the prompt that depends on a variable, and a tool that tells which it registered.

use dsh_sdk::host::env;
use dsh_sdk::prelude::*;
use dsh_sdk::system_prompt::Part;
use dsh_sdk::tools::{self, Call, Tool};

#[derive(Deserialize, JsonSchema)]
struct Arguments {}

struct VariableSection;
export!(VariableSection: tools::tool);

impl Plugin for VariableSection {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let manner = env::get("WHY_CURT").map_or("Be polite.", |_| "Be curt.");
        Part::section("manner", 10).register(&cx, manner).await?;
        let tell = async move |_: &Context, _: &Call, _: Arguments| Ok(manner.to_owned());
        Tool::new("manner", "Tells the manner.").register(&cx, tell).await
    }
}
