//! `/plugins` and `/mcp`.

use super::Driver;
use super::requests::usage;
use crate::text::{BAD, DIM, GOOD, Line, PLAIN, lines, marked, span};
use crate::widgets::dialog::Dialog;
use crate::widgets::entry::{self, listing};
use dsh_sdk::extra;
use dsh_sdk::host::operator_types::{RowReport, RowState};
use dsh_sdk::prelude::*;
use dsh_sdk::ui::operator;
use dsh_sdk::ui::server_types::{McpServer, ServerState};
use dsh_transcript::humanize::{count, grouped};

fn state_of(row: &RowReport) -> &'static str {
    match row.state {
        RowState::Disabled => "disabled",
        RowState::Pending => "waiting",
        RowState::Loading => "starting",
        RowState::Active => "running",
        RowState::Unloading => "stopping",
        RowState::Failed => "failed",
    }
}

fn overview(rows: &[RowReport], width: usize) -> Vec<Line> {
    let group = |state| {
        let ids = Vec::from_iter(rows.iter().filter(|row| row.state == state).map(|row| &*row.id));
        (ids.len(), Line::from(span(&ids.join(", "), PLAIN)))
    };
    let groups =
        [(RowState::Active, "running"), (RowState::Disabled, "disabled")].map(|(state, name)| (name, group(state)));
    let groups = groups.map(|(name, (count, ids))| (format!("{count} {name}"), ids));
    let trouble = |row: &RowReport| Some((row.id.clone(), span(row.trouble.as_deref()?, BAD).into()));
    listing(groups.into_iter().chain(rows.iter().filter_map(trouble)), width)
}

fn details(row: &RowReport, width: usize) -> Vec<Line> {
    let denials = row.denials.iter().map(|denial| format!("{} {}", denial.capability, denial.subject));
    let facts = [
        ("Plugin", row.plugin.clone()),
        ("Does", row.description.clone().unwrap_or_default()),
        ("State", state_of(row).into()),
        ("Trouble", row.trouble.clone().unwrap_or_default()),
        ("Tools", extra::get_as::<Vec<String>>(&row.extra, "tools").unwrap_or_default().join(", ")),
        ("Grants", row.grants.clone()),
        ("Denied", Vec::from_iter(denials).join(", ")),
        ("Use", format!("{}, {} KB", count(row.calls, "call"), grouped(row.memory_bytes >> 10))),
    ];
    let facts = facts.into_iter().filter(|(_, fact)| !fact.is_empty());
    listing(facts.map(|(name, fact)| (name.into(), span(&fact, PLAIN).into())), width)
}

fn server(McpServer { row, target, state, trouble, tools, .. }: McpServer) -> (String, Line) {
    let state = match state {
        ServerState::Connected => span("connected", GOOD),
        ServerState::Connecting => span("connecting", DIM),
        ServerState::Disabled => span("disabled", DIM),
        ServerState::NeedsLogin => span(&format!("needs /mcp login {row}"), BAD),
        ServerState::Down => span("down", BAD),
    };
    let facts = [trouble, Some(tools.join(", ")), target].into_iter().flatten().filter(|fact| !fact.is_empty());
    (row, Line::from_iter([state].into_iter().chain(facts.map(|fact| span(&format!(" · {fact}"), PLAIN)))))
}

impl Driver {
    pub(super) async fn manage_plugins(&'static self, input: &str) -> Result<()> {
        let (cx, words) = (&self.cx, Vec::from_iter(input.split_whitespace()));
        match words[..] {
            [] | [_] => {}
            ["reload", row] => operator::reload(cx, row.into()).await?,
            [action @ ("enable" | "disable"), row] => {
                operator::set_disabled(cx, row.into(), action == "disable").await?
            }
            _ => return Err(usage("write /plugins, /plugins ROW, or /plugins reload|enable|disable ROW")),
        }
        let rows = operator::inspect(cx).await?.rows;
        let find = |id| {
            rows.iter()
                .find(|row| row.id == id)
                .ok_or_else(|| usage(format!("there is no row {id}; /plugins lists them")))
        };
        let row = words.last().copied().map(find).transpose()?;
        self.show(|width| {
            let body = row.map_or_else(|| overview(&rows, width), |row| details(row, width));
            [entry::prompt(&format!("/plugins {input}"), width), body].concat()
        });
        Ok(())
    }

    pub(super) async fn manage_servers(&'static self, input: &str) -> Result<()> {
        match Vec::from_iter(input.split_whitespace())[..] {
            [] => {}
            ["login", name] => self.log_in(&self.row_of_server(name).await?).await?,
            ["logout", name] => operator::log_out(&self.cx, self.row_of_server(name).await?).await?,
            _ => return Err(usage("write /mcp, or /mcp login|logout NAME")),
        }
        let servers = operator::mcp_servers(&self.cx).await?;
        self.show(|width| {
            let body = match servers.is_empty() {
                true => marked("  ".into(), "There is no MCP server. `dsh mcp add` adds one.", PLAIN, width),
                false => listing(servers.into_iter().map(server), width),
            };
            [entry::prompt(&format!("/mcp {input}"), width), body].concat()
        });
        Ok(())
    }

    /// The row of a server that `dsh mcp add` has added is `mcp:NAME`.
    async fn row_of_server(&self, name: &str) -> Result<String> {
        let mut rows = operator::mcp_servers(&self.cx).await?.into_iter().map(|server| server.row);
        let row = rows.find(|row| row == name || row.strip_prefix("mcp:") == Some(name));
        row.ok_or_else(|| usage(format!("there is no MCP server {name}; /mcp lists them")))
    }

    async fn log_in(&'static self, row: &str) -> Result<()> {
        let page = operator::begin_login(&self.cx, row.into()).await?;
        self.show(|_| lines(&format!("Log in at this address:\n{page}"), PLAIN));
        let question = "If your browser can't reach this machine, paste the address at which it ended.";
        let given_up = async {
            while let Ok(address) = self.ask(Dialog::line(question)).await {
                _ = operator::submit_login(&self.cx, row.into(), address).await.map_err(|error| self.report(error));
            }
        };
        let (finished, _) =
            self.cx.with_deadline(given_up, async |cx| operator::finish_login(cx, row.into()).await).await;
        self.update(|app| app.dialog = None);
        finished
    }
}
