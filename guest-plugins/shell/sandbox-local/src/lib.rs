//! The default `sandbox` provider. The host confines each command by its context, so nothing is wrapped.

use dsh_sdk::host::process::{self, Command, Enforcement};
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::{WrappedCommand, sandbox};
use dsh_sdk::warn;
use std::sync::Once;

struct SandboxLocal;
export!(SandboxLocal: sandbox);

impl Plugin for SandboxLocal {
    type Config = NoConfig;

    async fn apply(_: Context, _: NoConfig) -> Result<()> {
        Ok(())
    }
}

impl sandbox::Guest for SandboxLocal {
    async fn wrap(cx: &Context, command: Command) -> Result<WrappedCommand> {
        static WARNED: Once = Once::new();
        let enforcement = process::probe(cx).await?;
        if let Enforcement::Partial(gaps) = &enforcement {
            WARNED.call_once(|| warn!("the command sandbox is only partly enforced on this machine. {gaps}"));
        }
        Ok(WrappedCommand { command, context: cx.clone(), enforcement })
    }
}
