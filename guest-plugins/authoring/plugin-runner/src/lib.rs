//! Calls tools as an agent would, but with no model. Its arguments are `call TOOL JSON`, `test FILE` or `dev FILE`.

mod cases;
mod test_agent;

use dsh_sdk::host::{app, console};
use dsh_sdk::prelude::*;
use dsh_sdk::{task, text};
use test_agent::TestAgent;

struct PluginRunner;
export!(PluginRunner);

impl Plugin for PluginRunner {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        task::spawn(async move {
            app::ready().await;
            let arguments = app::arguments();
            let passed = run(&cx, &arguments).await.unwrap_or_else(|error| {
                console::print_error(&format!("dsh: {}\n", text::escape_controls(&error.message)));
                false
            });
            // The launcher starts this row again after each build.
            if arguments.first().is_none_or(|mode| mode != "dev") {
                app::exit(u8::from(!passed));
            }
        });
        Ok(())
    }
}

async fn run(cx: &Context, arguments: &[String]) -> Result<bool> {
    let agent = TestAgent::create(cx).await?;
    let passed = match arguments {
        [_, tool, json] => agent.call(tool, json.clone()).await.and_then(|answer| print_line(&answer).map(|()| true)),
        [_, file] => cases::run(&agent, file).await,
        _ => Err(Error::new("INVALID_ARGS", "this row belongs to `dsh plugin`; see `dsh plugin --help`")),
    };
    agent.dispose(cx).await?;
    passed
}

fn print_line(line: &str) -> Result<()> {
    console::print(&format!("{}\n", text::escape_controls(line)))
}
