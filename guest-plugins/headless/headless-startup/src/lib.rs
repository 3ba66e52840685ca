//! Reads the command line of a headless run, for other rows' config to use.

mod options;

use dsh_sdk::headless::startup;
use dsh_sdk::headless::types::{Limits, Opening, RunOptions};
use dsh_sdk::host::app;
use dsh_sdk::host::console::{self, Channel};
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::allowances;
use dsh_sdk::text;
use options::{HELP, Options};

const MAX_TASK_BYTES: u64 = 8 << 20;
const USAGE_ERROR: u8 = 2;

struct Startup(Options);

impl State for Startup {}
export!(Startup: startup, allowances);

impl Plugin for Startup {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        match read_options(&cx).await {
            Ok(Some(options)) => {
                Self(options).install();
                return Ok(());
            }
            Ok(None) => app::exit(console::print(HELP).map_or(1, |()| 0)),
            Err(why) => {
                console::print_error(&format!(
                    "dsh: {}\nSee `dsh run --profile headless --help`.\n",
                    text::harmless(&why)
                ));
                app::exit(USAGE_ERROR);
            }
        }
        // Nothing that waits for this service should start.
        cx.cancelled().await;
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(startup::NAME, "headlessStartup");
    }
}

/// Nothing if the user asked for help.
async fn read_options(cx: &Context) -> Result<Option<Options>, String> {
    let Some(mut options) = Options::parse(app::arguments(), &app::cwd())? else { return Ok(None) };
    // A terminal that was not asked for would only look like a hang.
    if options.task.as_deref() == Some("-") || options.task.is_none() && !console::is_terminal(Channel::Stdin) {
        let piped = console::read_stdin(cx, MAX_TASK_BYTES).await;
        let piped = piped.map_err(|error| format!("{error}; put long input in a file, and name that in the task"))?;
        options.task = Some(piped.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim_end().into());
    }
    if options.task.as_deref().is_none_or(|task| task.trim().is_empty()) {
        return Err("there is no task; give one as an argument or on stdin".into());
    }
    Ok(Some(options))
}

impl startup::Guest for Startup {
    async fn task(_: &Context) -> Result<String> {
        Ok(Self::get().0.task.clone().unwrap_or_default())
    }

    async fn provider(_: &Context) -> Result<Option<String>> {
        Ok(Self::get().0.provider.clone())
    }

    async fn model(_: &Context) -> Result<Option<String>> {
        Ok(Self::get().0.model.clone())
    }

    async fn base_url(_: &Context) -> Result<Option<String>> {
        Ok(Self::get().0.base_url.clone())
    }

    async fn api_key_env(_: &Context) -> Result<Option<String>> {
        Ok(Self::get().0.api_key_env.clone())
    }

    async fn permission(_: &Context) -> Result<Option<String>> {
        Ok(Self::get().0.permission.map(|mode| mode.name().into()))
    }

    async fn effort(_: &Context) -> Result<Option<String>> {
        Ok(None)
    }

    async fn preset(_: &Context) -> Result<Option<String>> {
        Ok(None)
    }

    async fn plan(_: &Context) -> Result<bool> {
        Ok(false)
    }

    async fn options(_: &Context) -> Result<RunOptions> {
        let limits = Limits { steps: None, tokens: None, milliseconds: None };
        Ok(RunOptions {
            opening: Opening::Fresh,
            limits,
            json_lines: false,
            output_schema: None,
            attachment: None,
            extra: None,
        })
    }
}

impl allowances::Guest for Startup {
    async fn network(_: &Context) -> Result<bool> {
        Ok(Self::get().0.allow_net)
    }

    async fn roots(_: &Context) -> Result<Vec<String>> {
        Ok(Self::get().0.add_dirs.clone())
    }
}
