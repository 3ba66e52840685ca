//! `dsh sessions search`: finds text in the stored sessions.

use crate::list::list_sessions;
use crate::options::Options;
use crate::output::{print, print_error, print_json};
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive;
use dsh_transcript::Transcript;
use dsh_transcript::humanize::{count, one_line};
use dsh_transcript::search::{Match, matches_in};
use dsh_transcript::terminal::{BOLD, DIM, Style};
use serde_json::json;

const SHOWN_MATCHES: usize = 5;
const SOURCE_CHARS: usize = 40;

pub async fn run(cx: &Context, options: &Options) -> Result<()> {
    let (wanted, listing) = (options.words.join(" "), list_sessions(cx, options).await?);
    listing.unreadable.iter().for_each(|log| print_error(&format!("skipping {}: {}", log.id, log.error)));
    let mut found = 0;
    for session in listing.sessions {
        if options.limit == Some(found) {
            return Ok(());
        }
        let log = match archive::inspect(cx, session.header.id.clone()).await {
            Ok(log) => log,
            Err(error) => {
                print_error(&format!("skipping {}: {error}", session.header.id));
                continue;
            }
        };
        log.notices.iter().filter(|notice| notice.code == "DAMAGED").for_each(|notice| print_error(&notice.message));
        let transcript = Transcript::read(session.header, &log.lines);
        let matches = matches_in(&transcript, &wanted);
        if !matches.is_empty() {
            found += 1;
            report(&transcript, &matches, options.json)?;
        }
    }
    if found == 0 && !options.json {
        print_error("no session holds that text");
    }
    Ok(())
}

fn report(Transcript { header, title, .. }: &Transcript, matches: &[Match], as_json: bool) -> Result<()> {
    if as_json {
        return print_json(&format!(
            "{}\n",
            json!({"id": header.id, "title": title, "cwd": header.cwd, "matches": matches})
        ));
    }
    let style = Style::of_stdout(false);
    let mut text =
        format!("{}  {}\n", style.paint(BOLD, &one_line(&header.id, usize::MAX)), title.as_deref().unwrap_or(""));
    for Match { turn, source, text: line } in matches.iter().take(SHOWN_MATCHES) {
        let place = format!("turn {turn}, {}:", one_line(source, SOURCE_CHARS));
        text += &format!("  {} {line}\n", style.paint(DIM, &place));
    }
    if let more @ 1.. = matches.len().saturating_sub(SHOWN_MATCHES) {
        text += &format!("  {}\n", style.paint(DIM, &format!("and {}", count(more as u64, "more line"))));
    }
    print(&text)
}
