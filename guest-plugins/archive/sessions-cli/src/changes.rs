//! `dsh sessions diff`, `undo` and `redo`.

use crate::options::{Action, Options};
use crate::output::{print, print_error};
use dsh_sdk::available;
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive;
use dsh_sdk::undo::{self, Request};
use dsh_transcript::terminal::Style;

pub async fn run(cx: &Context, options: &Options) -> Result<bool> {
    if !available(undo::undo::NAME) {
        return Err(Error::new("UNAVAILABLE", "no row records changes; enable the row undo"));
    }
    let session = archive::resolve(cx, options.words[0].clone()).await?.header.id;
    let action = match options.action {
        Action::Diff => undo::Action::Diff(options.turn),
        Action::Undo => undo::Action::Undo(options.turn),
        _ => undo::Action::Redo,
    };
    let report = undo::undo::run(cx, Request { session, action, force: options.force, extra: None }).await?;
    print(&if options.action == Action::Diff { Style::of_stdout(true).patch(&report.text) } else { report.text })?;
    report.notes.iter().for_each(|note| print_error(note));
    Ok(report.is_complete)
}
