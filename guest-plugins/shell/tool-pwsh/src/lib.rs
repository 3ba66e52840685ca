//! The `pwsh` tool.

use dsh_sdk::prelude::*;
use dsh_sdk::tools;
use dsh_shell_tool::Config;

const DESCRIPTION: &str = "Run a command in a new PowerShell with no stdin or terminal; the location and \
    variables don't carry over. The result ends with the exit code if that is not 0. Long output keeps its start \
    and end, and names a file that has all of it. If the sandbox stops it, the result says so and how to ask.";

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
