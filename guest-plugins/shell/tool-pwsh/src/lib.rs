//! The `pwsh` tool.

use dsh_sdk::prelude::*;
use dsh_sdk::tools;
use dsh_shell_tool::Config;

const DESCRIPTION: &str = "Run a command in a new PowerShell with no stdin or terminal; the location and variables \
    don't carry over. Long output keeps its end.";

struct ShellTool;
export!(ShellTool: tools::tool);

impl Plugin for ShellTool {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        dsh_shell_tool::register(&cx, "pwsh", DESCRIPTION, config).await
    }

    fn describe(manifest: &mut Manifest) {
        dsh_shell_tool::describe(manifest);
    }
}
