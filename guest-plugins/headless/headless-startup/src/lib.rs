//! Reads the command line of a headless run, for the runner and for other rows' config to use.

mod input;
mod options;

use dsh_sdk::headless::startup;
use dsh_sdk::headless::types::{Opening, RunOptions};
use dsh_sdk::host::{app, console, launch};
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::allowances;
use dsh_sdk::text;
use input::Input;
use options::Options;
use serde_json::json;

const HELP: &str = include_str!("help.txt");
/// The last line of `--json` for a run that got nowhere. The runner fills it in.
const BLANK_RESULT: &str = include_str!("../result.json");
const USAGE_ERROR: u8 = 2;

struct Startup {
    options: Options,
    input: Input,
}

impl State for Startup {}
export!(Startup: startup, allowances);

impl Plugin for Startup {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let arguments = app::arguments();
        // Found apart from the rest, which may not parse.
        let wants_json = arguments.iter().take_while(|word| *word != "--").any(|word| word == "--json");
        match Options::parse(arguments, &launch::start_dir().unwrap_or_else(app::cwd)).transpose() {
            None => app::exit(console::print(HELP).map_or(1, |()| 0)),
            Some(options) => {
                if wants_json {
                    launch::report(BLANK_RESULT)?;
                }
                match async { Self::gather(&cx, options?).await }.await {
                    Ok(()) => return Ok(()),
                    Err(why) => refuse(&why, wants_json)?,
                }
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

impl Startup {
    async fn gather(cx: &Context, options: Options) -> Result<(), String> {
        Self { input: Input::read(cx, &options).await?, options }.install();
        Ok(())
    }
}

fn refuse(why: &str, wants_json: bool) -> Result<()> {
    console::print_error(&format!("dsh: {}\nSee `dsh run --profile headless --help`.\n", text::harmless(why)));
    if wants_json {
        launch::report(&json!({"error": {"code": "USAGE", "message": why}}).to_string())?;
    }
    app::exit(USAGE_ERROR);
    Ok(())
}

impl startup::Guest for Startup {
    async fn task(_: &Context) -> Result<String> {
        Ok(Self::get().input.task.clone())
    }

    async fn provider(_: &Context) -> Result<Option<String>> {
        Ok(Self::get().options.agent.provider.clone())
    }

    async fn model(_: &Context) -> Result<Option<String>> {
        Ok(Self::get().options.agent.model.clone())
    }

    async fn base_url(_: &Context) -> Result<Option<String>> {
        Ok(Self::get().options.agent.base_url.clone())
    }

    async fn api_key_env(_: &Context) -> Result<Option<String>> {
        Ok(Self::get().options.agent.api_key_env.clone())
    }

    async fn permission(_: &Context) -> Result<Option<String>> {
        Ok(Self::get().options.agent.permission.map(|mode| mode.name().into()))
    }

    async fn effort(_: &Context) -> Result<Option<String>> {
        Ok(Self::get().options.agent.effort.clone())
    }

    async fn preset(_: &Context) -> Result<Option<String>> {
        Ok(Self::get().options.agent.preset.clone())
    }

    async fn plan(_: &Context) -> Result<bool> {
        Ok(Self::get().options.plan)
    }

    async fn options(_: &Context) -> Result<RunOptions> {
        let Self { options, input } = Self::get();
        Ok(RunOptions {
            opening: options.opening.clone().unwrap_or(Opening::Fresh),
            limits: options.limits,
            json_lines: options.json,
            output_schema: input.schema.clone(),
            images: options.images.clone(),
            attachment: input.attachment.clone(),
            extra: None,
        })
    }
}

impl allowances::Guest for Startup {
    async fn network(_: &Context) -> Result<bool> {
        Ok(Self::get().options.agent.allow_net)
    }

    async fn roots(_: &Context) -> Result<Vec<String>> {
        Ok(Self::get().options.agent.add_dirs.clone())
    }
}
