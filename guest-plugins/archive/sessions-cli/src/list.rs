//! `dsh sessions list`: prints the stored sessions as a table, as tab-separated lines or as JSON.

use crate::options::Options;
use crate::output::{self, print, print_error, print_json};
use dsh_sdk::host::{app, console};
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive;
use dsh_sdk::session::archive_types::{Listing, StoredSession};
use dsh_transcript::humanize::{ago, count, cut, date, one_line};
use dsh_transcript::terminal::{DIM, Style};
use dsh_transcript::titles::Titles;

const DEFAULT_TABLE_ROWS: usize = 30;
const SHORT_ID_CHARS: usize = 8;
const FOLDER_CHARS: usize = 20;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    id: &'a str,
    title: Option<&'a str>,
    cwd: Option<&'a str>,
    created_at: u64,
    modified_at: u64,
    bytes: u64,
    path: Option<&'a str>,
    parent_session: Option<&'a str>,
    origin: Option<&'a str>,
}

/// The stored sessions that the options ask about.
pub async fn list_sessions(cx: &Context, options: &Options) -> Result<Listing> {
    archive::list_sessions(cx, options.here.then(app::cwd)).await
}

pub async fn run(cx: &Context, options: &Options) -> Result<()> {
    let Listing { mut sessions, unreadable } = list_sessions(cx, options).await?;
    let mut titles = Titles::load().await;
    if !options.here {
        titles.keep_only(&sessions);
    }
    sessions.retain(|session| options.all || !session.header.is_subagent());
    let is_table = output::is_terminal() && !options.json;
    let limit = options.limit.unwrap_or(if is_table { DEFAULT_TABLE_ROWS } else { usize::MAX });
    let shown = &sessions[..limit.min(sessions.len())];
    titles.refresh(cx, shown, options.titles).await;
    titles.save().await;

    let rows = shown.iter().map(|session| Row::new(session, titles.get(&session.header.id)));
    if options.json {
        print_json(&rows.map(|row| Ok(serde_json::to_string(&row)? + "\n")).collect::<Result<String>>()?)?;
    } else if is_table {
        print(&table(rows.collect(), &sessions))?;
    } else {
        print(&rows.map(|row| row.to_tab_separated()).collect::<String>())?;
    }
    unreadable.iter().for_each(|log| print_error(&format!("skipping {}: {}", log.id, log.error)));
    if sessions.is_empty() && unreadable.is_empty() && !options.json {
        print_error(if options.here { "no session was begun in this folder" } else { "there are no sessions yet" });
    }
    Ok(())
}

impl<'a> Row<'a> {
    fn new(StoredSession { header, path, modified_at, bytes, .. }: &'a StoredSession, title: Option<&'a str>) -> Self {
        Self {
            id: &header.id,
            title,
            cwd: header.cwd.as_deref(),
            created_at: header.created_at,
            modified_at: *modified_at,
            bytes: *bytes,
            path: path.as_deref(),
            parent_session: header.parent_session.as_deref(),
            origin: header.origin.as_deref(),
        }
    }

    fn to_tab_separated(&self) -> String {
        let fields = [self.id, self.cwd.unwrap_or_default(), self.title.unwrap_or_default()];
        let [id, cwd, title] = fields.map(|field| dsh_sdk::text::escape_controls(field).replace(['\t', '\n'], " "));
        format!("{id}\t{}\t{cwd}\t{title}\n", date(self.modified_at))
    }
}

fn table(rows: Vec<Row>, all: &[StoredSession]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let (style, now) = (Style::of_stdout(false), dsh_sdk::now());
    let id_chars = unique_prefix_length(all.iter().map(|session| without_prefix(&session.header.id)).collect());
    let cells = rows.iter().map(|row| {
        let id: String = without_prefix(row.id).chars().take(id_chars).collect();
        let folder = row.cwd.and_then(|cwd| cwd.rsplit('/').next()).unwrap_or_default();
        let age = ago(now.saturating_sub(row.modified_at));
        [one_line(&id, usize::MAX), age, one_line(folder, FOLDER_CHARS), row.title.unwrap_or_default().into()]
    });
    let cells: Vec<_> = [["ID", "UPDATED", "FOLDER", "TITLE"].map(String::from)].into_iter().chain(cells).collect();
    let [a, b, c] = [0, 1, 2].map(|column| cells.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let columns = console::columns().unwrap_or(120) as usize;
    let mut lines: Vec<_> = cells
        .iter()
        .map(|[id, age, folder, title]| cut(format!("{id:a$}  {age:b$}  {folder:c$}  {title}").trim_end(), columns))
        .collect();
    lines[0] = style.paint(DIM, &lines[0]);
    let older = (all.len() - rows.len()) as u64;
    lines.extend((older > 0).then(|| style.paint(DIM, &format!("and {}; see --limit", count(older, "older session")))));
    lines.join("\n") + "\n"
}

pub fn without_prefix(id: &str) -> &str {
    id.strip_prefix("session-").unwrap_or(id)
}

/// How many leading characters tell all of `ids` apart.
fn unique_prefix_length(mut ids: Vec<&str>) -> usize {
    ids.sort_unstable();
    let shared = ids.windows(2).map(|pair| pair[0].chars().zip(pair[1].chars()).take_while(|(a, b)| a == b).count());
    shared.map(|length| length + 1).fold(SHORT_ID_CHARS, usize::max)
}

#[cfg(test)]
mod tests {
    #[test]
    fn short_ids_stay_unique() {
        assert_eq!(super::unique_prefix_length(vec!["0123456789ab", "f"]), 8);
        assert_eq!(super::unique_prefix_length(vec!["0123456789ab", "f", "0123456789xy"]), 11);
    }
}
