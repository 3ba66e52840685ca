//! Runs hooks that were written for Codex.

use dsh_hook_bridge::{Config, Dialect};
use dsh_sdk::prelude::*;
use dsh_sdk::{agent, approval, tools};

struct Hooks;
export!(Hooks: agent::pre_step, agent::turn_stopping, agent::disposed, approval::request, tools::pre_execute,
    tools::rewrite, tools::post_execute);

impl Plugin for Hooks {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        dsh_hook_bridge::install(&cx, Dialect::Codex, config).await
    }

    fn describe(manifest: &mut Manifest) {
        dsh_hook_bridge::describe(manifest);
    }
}
