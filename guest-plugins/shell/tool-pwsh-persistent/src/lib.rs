//! The persistent `pwsh`.

use dsh_persistent_shell::Config;
use dsh_sdk::prelude::*;
use dsh_sdk::tools;

struct Persistent;
export!(Persistent: tools::tool);

impl Plugin for Persistent {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        dsh_persistent_shell::offer(&cx, "pwsh", config).await
    }

    fn describe(manifest: &mut Manifest) {
        dsh_persistent_shell::describe(manifest);
    }
}
