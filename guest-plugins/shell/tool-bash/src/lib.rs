//! The `bash` tool.

use dsh_sdk::prelude::*;
use dsh_sdk::tools;
use dsh_shell_tool::Config;

const DESCRIPTION: &str = "Run a command in a new bash shell: builds, tests, git and other programs. To read, \
    search or change files, prefer the file tools. cd and variables don't carry over, so use workdir or join \
    commands with &&. There is no stdin or terminal, so pass the flags that turn prompts and editors off. The \
    result ends with the exit code if that is not 0. Long output keeps its start and end, and names a file that \
    has all of it, so don't pipe through head or tail, which hides the exit code. What it starts with & keeps \
    running for later calls. If the sandbox stops it, the result says so and how to ask.";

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
