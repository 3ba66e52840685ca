//! `dsh sessions replay` plays a stored session's replies to the current plugins, in a copy of its workspace, and
//! reports the first difference in what the model would be shown.

mod aliases;
mod comparison;
mod mocks;
mod observations;
mod recording;
mod run;
mod scratch;

use comparison::{Comparison, Verdict};
use dsh_sdk::commands::commands;
use dsh_sdk::host::app;
use dsh_sdk::host::console;
use dsh_sdk::prelude::*;
use dsh_sdk::spill::{removal, spill};
use dsh_sdk::text::escape_controls;
use dsh_sdk::{Canceller, agent, approval, llm, task, tools};
use dsh_transcript::diff;
use dsh_transcript::humanize::count;
use dsh_transcript::terminal::Style;
use lexopt::prelude::*;

const HELP: &str = "\
Plays a session's recorded replies to today's plugins, and reports the first request or result that differs.
Tools run in a scratch copy of the workspace, with no network. No model is asked.

Usage: dsh sessions replay ID [OPTIONS]

Options:
      --from <DIR>    Copy this folder, such as a checkout of the state that the session began with
      --patch <FILE>  Change the profile's rows; repeatable
  -h, --help          Print this

Exit codes: 0 the same, 1 different or failed, 2 usage.
";

const MAX_DIFF_LINES: usize = 80;

struct Replay;
export!(Replay: llm::stream, llm::adapter, llm::chunks, agent::created, agent::request, approval::request, tools::execute);

impl Plugin for Replay {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        task::spawn(async move {
            app::ready().await;
            app::exit(match parse(app::arguments()) {
                Ok(Some((id, from))) => replay(&cx, id, from).await.unwrap_or_else(|error| fail(&error.message, 1)),
                Ok(None) => console::print(HELP).map_or(1, |()| 0),
                Err(why) => fail(&format!("{why}\nSee `dsh sessions replay --help`."), 2),
            });
        });
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(commands::NAME).optional(spill::NAME).optional(removal::NAME);
    }
}

/// Returns the session's id and the value of `--from`, or `None` if the user asked for help.
fn parse(arguments: Vec<String>) -> Result<Option<(String, Option<String>)>, lexopt::Error> {
    let (mut parser, mut id, mut from) = (lexopt::Parser::from_args(arguments), None, None);
    while let Some(argument) = parser.next()? {
        match argument {
            Short('h') | Long("help") => return Ok(None),
            Long("from") => from = Some(parser.value()?.string()?),
            Value(word) if id.is_none() => id = Some(word.string()?),
            _ => return Err(argument.unexpected()),
        }
    }
    let id = id.filter(|id| !id.trim().is_empty()).ok_or("name a session; `dsh sessions list` shows their ids")?;
    Ok(Some((id, from.map(|path| if path.starts_with('/') { path } else { format!("{}/{path}", app::cwd()) }))))
}

async fn replay(cx: &Context, id: String, from: Option<String>) -> Result<u8> {
    let canceller = Canceller::new(cx);
    let cx = canceller.context();
    task::spawn(async move {
        app::stop_requested().await;
        canceller.cancel();
    });
    let comparison = run::replay(&cx, id, from).await?;
    console::print(&report(comparison))?;
    Ok(matches!(comparison.verdict.get(), Some(Verdict::Differs { .. })).into())
}

fn report(comparison: &Comparison) -> String {
    let requests = count(comparison.requests.get(), "request");
    let (session, recorded, live) = match comparison.verdict.get() {
        Some(Verdict::Differs { session, recorded, live }) => (session, recorded, live),
        Some(Verdict::SameUntil(why)) => {
            return format!("No difference in {requests}. The replay stops there, since {}.\n", escape_controls(why));
        }
        _ => return format!("No difference in {requests}.\n"),
    };
    let label = if recorded.label == live.label {
        format!("{} differs", live.label)
    } else {
        format!("the recording has {}, and the replay has {}", recorded.label, live.label)
    };
    let heading = format!("{session}, turn {}, step {}: {label}", live.at.turn, live.at.step);
    let mut lines = diff::between("- recorded, + replayed", &recorded.text, &live.text);
    lines.truncate(MAX_DIFF_LINES);
    format!("{}\n{}", escape_controls(&heading), Style::of_stdout(true).diff("  ", &lines))
}

fn fail(why: &str, code: u8) -> u8 {
    console::print_error(&format!("dsh: {}\n", escape_controls(why)));
    code
}
