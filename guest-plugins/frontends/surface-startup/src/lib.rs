//! Reads the command line of the profiles that run many sessions, for their plugins and for other rows' config.

mod batch;
mod conversation;
mod options;

use dsh_agent_flags::AgentFlags;
use dsh_sdk::host::{app, console, launch};
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::allowances;
use dsh_sdk::surface::{CommandLine, startup};
use dsh_sdk::{SandboxMode, text};
use options::{Options, Profile};

const USAGE_ERROR: u8 = 2;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// Whose flags and help it has.
    profile: Profile,
}

struct Startup(Options);
impl State for Startup {}
export!(Startup: startup, allowances);

impl Plugin for Startup {
    type Config = Config;

    async fn apply(cx: Context, Config { profile }: Config) -> Result<()> {
        match Options::parse(profile, app::arguments(), &launch::start_dir().unwrap_or_else(app::cwd)) {
            Ok(Some(options)) => {
                Self(options).install();
                return Ok(());
            }
            Ok(None) => app::exit(console::print(&profile.help()).map_or(1, |()| 0)),
            Err(why) => {
                console::print_error(&format!(
                    "dsh: {}\nSee `{} --help`.\n",
                    text::escape_controls(&why),
                    profile.command()
                ));
                app::exit(USAGE_ERROR);
            }
        }
        // Stay in `apply` until the process exits, so that no row that waits for this service starts.
        cx.cancelled().await;
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(startup::NAME, "surfaceStartup");
        manifest.app("tui", &Profile::Tui.help());
        manifest.app("web", &Profile::Web.help());
        manifest.app("batch", &Profile::Batch.help()).idle_arguments(&["tasks.jsonl", "--out", "results"]);
    }
}

impl startup::Guest for Startup {
    async fn given(_: &Context) -> Result<CommandLine> {
        let options = &Self::get().0;
        let AgentFlags { preset, provider, model, effort, base_url, api_key_env, permission, .. } = &options.agent;
        Ok(CommandLine {
            provider: provider.clone(),
            model: model.clone(),
            effort: effort.clone(),
            base_url: base_url.clone(),
            api_key_env: api_key_env.clone(),
            permission: permission.map(|mode| mode.name().into()),
            preset: preset.clone(),
            address: options.address.to_string(),
            trusted_hosts: options.trusted_hosts.clone(),
            opens_browser: options.opens_browser,
            batch: options.batch.clone(),
            extra: options.conversation.as_ref().and_then(conversation::Conversation::extra),
        })
    }
}

impl allowances::Guest for Startup {
    async fn network(_: &Context) -> Result<bool> {
        Ok(Self::get().0.agent.allow_net)
    }

    async fn roots(_: &Context) -> Result<Vec<String>> {
        Ok(Self::get().0.agent.add_dirs.clone())
    }

    async fn hosts(_: &Context) -> Result<Vec<String>> {
        Ok(Self::get().0.agent.allow_hosts.clone())
    }

    async fn published_ports(_: &Context) -> Result<Vec<u16>> {
        Ok(Self::get().0.agent.publish.clone())
    }

    async fn mode(_: &Context) -> Result<Option<SandboxMode>> {
        Ok(Self::get().0.agent.permission)
    }
}
