//! `dsh sessions`: runs one action on stored sessions, and exits. `replay` needs a whole agent, and has its own plugin.

mod changes;
mod list;
mod options;
mod output;
mod remove;
mod search;
mod subagents;
mod verify;

use dsh_sdk::host::app;
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive_types::StoredLog;
use dsh_sdk::session::{archive, format};
use dsh_sdk::task;
use dsh_transcript::terminal::Style;
use dsh_transcript::{Transcript, html, markdown, terminal};
use options::{Action, Format, HELP, Options};
use output::{print, print_error, print_json};

const FAILED: u8 = 1;
const USAGE_ERROR: u8 = 2;

struct Sessions;
export!(Sessions);

impl Plugin for Sessions {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        task::spawn(async move {
            app::ready().await;
            let succeeded = match Options::parse(app::arguments()) {
                Ok(Some(options)) => run(&cx, &options).await,
                Ok(None) => print(HELP).map(|()| true),
                Err(why) => {
                    print_error(&format!("{why}\nSee `dsh sessions --help`."));
                    return app::exit(USAGE_ERROR);
                }
            };
            app::exit(if succeeded.inspect_err(|error| print_error(&error.message)) == Ok(true) { 0 } else { FAILED });
        });
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        let actions = ["list", "show", "search", "export", "diff", "undo", "redo", "verify", "replay", "rm"];
        dsh_session_removal::describe(manifest).app("sessions", HELP).actions(&actions);
    }
}

/// Gives false if the action went on after a fault, which has then been printed already.
async fn run(cx: &Context, options: &Options) -> Result<bool> {
    match options.action {
        Action::List => list::run(cx, options).await.map(|()| true),
        Action::Search => search::run(cx, options).await.map(|()| true),
        Action::Show | Action::Export => print_session(cx, options).await,
        Action::Diff | Action::Undo | Action::Redo => changes::run(cx, options).await,
        Action::Verify => verify::run(cx, options).await,
        Action::Remove => remove::run(cx, &options.words).await,
    }
}

async fn print_session(cx: &Context, options: &Options) -> Result<bool> {
    let id = archive::resolve(cx, options.words[0].clone()).await?.header.id;
    let StoredLog { session, lines, closers, notices } = archive::inspect(cx, id).await?;
    if options.format == Format::Jsonl {
        print_json(&(format::encode_header(&session.header)? + &lines))?;
    } else {
        let mut transcript = Transcript::read(session.header, &(lines + &closers));
        subagents::add_to(cx, &mut transcript).await?;
        print(&match (options.action, options.format) {
            (Action::Show, _) => terminal::write(&transcript, Style::of_stdout(options.full)),
            (_, Format::Html) => html::write(&transcript),
            _ => markdown::write(&transcript),
        })?;
    }
    notices.iter().for_each(|notice| print_error(&notice.message));
    Ok(notices.iter().all(|notice| notice.code != "DAMAGED"))
}
