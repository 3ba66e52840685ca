//! A conversation in the terminal, on the seams that the web app uses.
//!
//! [`app::App`] is the whole state. It takes keys and pages of the log, and gives frames and actions, without any I/O.
//! Only `driver` talks to the terminal and to other plugins.

mod app;
mod driver;
mod input;
mod log;
mod screen;
#[cfg(test)]
mod testing;
mod text;
mod widgets;

use dsh_sdk::host::terminal::RawTerminal;
use dsh_sdk::host::{self, console, env};
use dsh_sdk::prelude::*;
use dsh_sdk::{commands, jobs, llm, sandbox, settings, skill, ui};

const USAGE_ERROR: u8 = 2;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Config {
    /// Whether to ring the bell when a prompt appears or a long turn ends.
    bell: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self { bell: true }
    }
}

struct Tui;
export!(Tui);

impl Plugin for Tui {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let terminal = match env::get("TERM").as_deref() {
            Some("dumb") => Err("TERM is `dumb`".into()),
            _ => RawTerminal::open().map_err(|error| error.message),
        };
        match terminal {
            Ok(terminal) => driver::start(cx, terminal, config.bell).await,
            Err(why) => {
                console::print_error(&format!(
                    "dsh: a conversation needs a terminal, and {why}.\n\
                     Use `dsh run \"task\"` to do without one, or see `dsh --help`.\n"
                ));
                host::app::exit(USAGE_ERROR);
                Ok(())
            }
        }
    }

    /// These are optional so that the composer is there before their providers have started.
    fn describe(manifest: &mut Manifest) {
        for service in [
            ui::sessions::NAME,
            ui::prompts::NAME,
            ui::output::NAME,
            ui::operator::NAME,
            ui::panels::NAME,
            commands::commands::NAME,
            jobs::jobs::NAME,
            llm::llm::NAME,
            sandbox::presets::NAME,
            settings::store::NAME,
            skill::skills::NAME,
        ] {
            manifest.optional(service);
        }
    }
}
