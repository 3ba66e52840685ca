//! The default `sandbox` provider. The host confines each command by its context, so nothing is wrapped.

use dsh_sdk::host::process::{self, Command, Enforcement, Failure};
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::{WrappedCommand, sandbox};
use dsh_sdk::warn;
use std::sync::Once;

struct SandboxLocal;
export!(SandboxLocal: sandbox);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(dead_code, reason = "some keys are only accepted, so that the reference's configs load")]
struct Config {
    /// Refused unless empty: commands would not be confined as it asks.
    runner_command: Option<Vec<String>>,
    #[schemars(extend("x-dsh-unused" = "there is no runner"))]
    runner_failure_signatures: Option<Vec<String>>,
    #[schemars(extend("x-dsh-unused" = "the host probes the sandbox by itself"))]
    probe_timeout_ms: Option<u64>,
}

impl Plugin for SandboxLocal {
    type Config = Config;

    async fn apply(_: Context, config: Config) -> Result<()> {
        if config.runner_command.is_some_and(|runner| !runner.is_empty()) {
            return Err(Error::config(
                "runnerCommand is not supported: dsh confines commands itself, so your runner's rules would not apply; \
                 remove it, or replace this row with a plugin that provides `sandbox`",
            ));
        }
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

    async fn causes(cx: &Context, failures: Vec<Failure>) -> Result<bool> {
        Ok(process::causes(cx, failures).await)
    }
}
