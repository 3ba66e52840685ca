//! The `bash` tool.

use dsh_sdk::prelude::*;
use dsh_sdk::tools;
use dsh_shell_tool::Config;

const DESCRIPTION: &str = "Run a command in a new bash shell with no stdin or terminal; cd and variables don't carry \
    over. Long output keeps its ends. What it starts with & keeps running for later calls.";

struct ShellTool;
export!(ShellTool: tools::tool);

impl Plugin for ShellTool {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        dsh_shell_tool::register(&cx, "bash", DESCRIPTION, config).await
    }

    fn describe(manifest: &mut Manifest) {
        dsh_shell_tool::describe(manifest);
    }
}
