//! The `pwsh` tool with a persistent shell.

use dsh_persistent_shell::Config;
use dsh_sdk::prelude::*;
use dsh_sdk::tools;

struct PersistentShellTool;
export!(PersistentShellTool: tools::tool);

impl Plugin for PersistentShellTool {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        dsh_persistent_shell::register(&cx, "pwsh", config).await
    }

    fn describe(manifest: &mut Manifest) {
        dsh_persistent_shell::describe(manifest);
    }
}
