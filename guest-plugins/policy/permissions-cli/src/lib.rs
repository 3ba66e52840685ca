//! `dsh permissions`: lists and removes the approvals that are remembered.

use dsh_sdk::approval::{Remembered, permissions};
use dsh_sdk::host::{app, console};
use dsh_sdk::prelude::*;
use dsh_sdk::task;
use dsh_sdk::text::escape_controls;
use lexopt::prelude::*;
use serde_json::json;

const HELP: &str = include_str!("help.txt");

enum Action {
    Help,
    List { is_json: bool },
    Remove(Vec<String>),
}

struct PermissionsCli;
export!(PermissionsCli);

impl Plugin for PermissionsCli {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        task::spawn(async move {
            app::ready().await;
            let result = match parse(app::arguments()) {
                Ok((action, is_here)) => run(&cx, action, is_here).await.map_err(|error| (error.message, 1)),
                Err(why) => Err((format!("{why}\nSee `dsh permissions --help`."), 2)),
            };
            app::exit(match result {
                Ok(output) => console::print(&output).map_or(1, |()| 0),
                Err((why, code)) => {
                    console::print_error(&format!("dsh: {}\n", escape_controls(&why)));
                    code
                }
            });
        });
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.app("permissions", HELP).actions(&["list", "remove"]);
    }
}

/// Returns the action, and whether it is for this folder only.
fn parse(arguments: Vec<String>) -> Result<(Action, bool), lexopt::Error> {
    let (mut parser, mut words, mut is_here, mut is_json) =
        (lexopt::Parser::from_args(arguments), vec![], false, false);
    while let Some(argument) = parser.next()? {
        match argument {
            Short('h') | Long("help") => return Ok((Action::Help, false)),
            Long("here") => is_here = true,
            Long("json") => is_json = true,
            Value(word) => words.push(word.string()?),
            _ => return Err(argument.unexpected()),
        }
    }
    let action = match words.split_first().map(|(action, ids)| (action.as_str(), ids)) {
        None | Some(("list" | "ls", [])) => Action::List { is_json },
        Some(("remove" | "rm", ids)) if !is_json && ids.is_empty() == is_here => Action::Remove(ids.into()),
        _ => return Err("give one of list, remove ID... and remove --here".into()),
    };
    Ok((action, is_here))
}

/// Returns the text to print.
async fn run(cx: &Context, action: Action, is_here: bool) -> Result<String> {
    let all = async || {
        let mut all = permissions::all(cx).await?;
        all.retain(|entry| !is_here || entry.project == app::cwd());
        all.sort_by_cached_key(|Remembered { project, session, permission, .. }| {
            (project.clone(), session.clone(), permission.kind.clone(), permission.subject.clone())
        });
        Ok::<_, Error>(all)
    };
    match action {
        Action::Help => Ok(HELP.into()),
        Action::List { is_json: true } => Ok(all().await?.iter().map(json_line).collect()),
        Action::List { is_json: false } => Ok(table(&all().await?)),
        Action::Remove(ids) => {
            let all = all().await?;
            // Every id is looked up first, so that a wrong one removes nothing.
            let named = ids.iter().map(|id| find(&all, id)).collect::<Result<Vec<_>>>()?;
            let mut output = String::new();
            for entry in if is_here { all.iter().collect() } else { named } {
                permissions::forget(cx, entry.id.clone()).await?;
                output += &format!("Removed {}\n", line(entry));
            }
            Ok(output)
        }
    }
}

fn find<'a>(all: &'a [Remembered], id: &str) -> Result<&'a Remembered> {
    let why = match Vec::from_iter(all.iter().filter(|entry| !id.is_empty() && entry.id.starts_with(id)))[..] {
        [only] => return Ok(only),
        [] => "no permission has",
        _ => "several permissions have",
    };
    Err(Error::new("INVALID", format!("{why} an id that starts with {id:?}; `dsh permissions list` shows them")))
}

fn table(all: &[Remembered]) -> String {
    if all.is_empty() {
        return "Nothing is remembered.\n".into();
    }
    let section = |entries: &[Remembered]| {
        let lines: String = entries.iter().map(|entry| format!("  {}\n", line(entry))).collect();
        format!("{}\n{lines}", one_line(&entries[0].project))
    };
    all.chunk_by(|a, b| a.project == b.project).map(section).collect()
}

fn line(Remembered { id, permission, session, .. }: &Remembered) -> String {
    let scope = session.as_ref().map(|id| format!("  (session {id})")).unwrap_or_default();
    one_line(&format!("{id}  {:<11}  {}{scope}", permission.kind, permission.subject))
}

fn one_line(text: &str) -> String {
    escape_controls(text).replace('\n', "\\n")
}

fn json_line(Remembered { id, permission, project, session, .. }: &Remembered) -> String {
    let (kind, subject) = (&permission.kind, &permission.subject);
    format!("{}\n", json!({"id": id, "kind": kind, "subject": subject, "project": project, "sessionId": session}))
}
