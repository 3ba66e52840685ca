//! Reads the command line of a headless run, for the runner and for other rows' config to use.

mod input;
mod options;

use dsh_sdk::headless::startup;
use dsh_sdk::headless::types::{Opening, RunOptions};
use dsh_sdk::host::{app, console, launch};
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::allowances;
use dsh_sdk::{SandboxMode, text};
use input::Input;
use options::Options;
use serde_json::{Value, json};

const HELP: &str = include_str!("help.txt");
const JSON_FLAG: &str = "--json";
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
        // This flag is looked for on its own, since the rest of the command line may not parse.
        let wants_json = arguments.iter().take_while(|word| *word != "--").any(|word| word == JSON_FLAG);
        match Options::parse(arguments, &launch::start_dir().unwrap_or_else(app::cwd)).transpose() {
            None => app::exit(console::print(HELP).map_or(1, |()| 0)),
            Some(options) => {
                if wants_json {
                    launch::report(&blank_result().to_string())?;
                }
                match async { Self::load(&cx, options?).await }.await {
                    Ok(()) => return Ok(()),
                    Err(why) => exit_with_usage_error(&why, wants_json)?,
                }
            }
        }
        // Stay in `apply` until the process exits, so that no row that waits for this service starts.
        cx.cancelled().await;
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(startup::NAME, "headlessStartup");
        manifest.app("headless", HELP).idle_arguments(&["(no task)"]).report(JSON_FLAG, blank_result());
    }
}

impl Startup {
    async fn load(cx: &Context, options: Options) -> Result<(), String> {
        Self { input: Input::read(cx, &options).await?, options }.install();
        Ok(())
    }
}

/// The last line of `--json` for a run that has done nothing yet. The runner overwrites its fields.
fn blank_result() -> Value {
    json!({
        "type": "result",
        "sessionId": null,
        "reason": "error",
        "text": "",
        "usage": {"inputTokens": 0, "outputTokens": 0, "cacheReadTokens": 0, "cacheWriteTokens": 0, "totalTokens": 0},
        "steps": 0,
        "denials": [],
    })
}

fn exit_with_usage_error(why: &str, wants_json: bool) -> Result<()> {
    console::print_error(&format!("dsh: {}\nSee `dsh run --help`.\n", text::escape_controls(why)));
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
            extra: options.extra.clone(),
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

    async fn hosts(_: &Context) -> Result<Vec<String>> {
        Ok(Self::get().options.agent.allow_hosts.clone())
    }

    async fn published_ports(_: &Context) -> Result<Vec<u16>> {
        Ok(Self::get().options.agent.publish.clone())
    }

    async fn mode(_: &Context) -> Result<Option<SandboxMode>> {
        Ok(Self::get().options.agent.permission)
    }
}
