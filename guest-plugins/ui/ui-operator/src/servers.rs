//! The rows that are MCP servers, and their logins. The host does the OAuth exchange and keeps the tokens.

use dsh_sdk::extra;
use dsh_sdk::host::login::{self, Attempt, Request};
use dsh_sdk::host::operator as host;
use dsh_sdk::host::operator_types::{RowReport, RowState};
use dsh_sdk::prelude::*;
use dsh_sdk::ui::server_types::{LoginState, McpServer, ServerState};
use serde_json::Value;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

const PLUGIN: &str = "mcp-client";
/// Some servers greet anyone, and ask for a login only when they are asked for something.
const PROBE: &str = r#"{"jsonrpc":"2.0","id":0,"method":"tools/list","params":{}}"#;

/// Returns `None` for a row that is no server.
pub fn describe(row: RowReport) -> Option<McpServer> {
    if row.plugin != PLUGIN {
        return None;
    }
    let state = match (row.state, &row.trouble) {
        (RowState::Disabled, _) => ServerState::Disabled,
        (RowState::Active, None) => ServerState::Connected,
        _ if extra::get(&row.extra, "troubleCode") == "MCP_LOGIN_NEEDED" => ServerState::NeedsLogin,
        (_, None) => ServerState::Connecting,
        (_, Some(_)) => ServerState::Down,
    };
    let login = match login_key(&row) {
        None => LoginState::Unsupported,
        // A damaged login counts as none, since a new one replaces it.
        Some((name, url)) if login::exists(&name, &url).unwrap_or_default() => LoginState::LoggedIn,
        Some(_) => LoginState::LoggedOut,
    };
    // A query or an argument may hold a key.
    let config = config(&row);
    let url = config["url"].as_str().and_then(|url| url.split('?').next());
    let target = url.or(config["command"].as_str()).map(String::from);
    let tools = extra::get_as(&row.extra, "tools").unwrap_or_default();
    Some(McpServer { row: row.id, target, state, trouble: row.trouble, login, tools, extra: None })
}

fn config(row: &RowReport) -> Value {
    host::config_of(&row.id).and_then(|config| serde_json::from_str(&config).ok()).unwrap_or_default()
}

/// The name and the URL under which the host keeps the login that a row's grant names.
fn login_key(row: &RowReport) -> Option<(String, String)> {
    let grants: Value = serde_json::from_str(&row.grants).ok()?;
    let grant = grants["http"].as_array()?.iter().find(|grant| grant["login"].is_string())?;
    let config = config(row);
    let url = config["url"].as_str().or(grant["origin"].as_str())?;
    Some((grant["login"].as_str()?.into(), url.into()))
}

fn find_login_key(id: &str) -> Result<(String, String)> {
    let row = host::inspect().rows.into_iter().find(|row| row.id == id && row.plugin == PLUGIN);
    let why = || format!("{id} is no MCP server whose row grants a login; see `dsh mcp login --help`");
    row.as_ref().and_then(login_key).ok_or_else(|| Error::new("INVALID", why()))
}

pub async fn log_out(cx: &Context, row: String) -> Result<()> {
    let (name, url) = find_login_key(&row)?;
    login::remove(cx, name, url).await?;
    host::reload(row).await
}

/// The logins that have begun, by row.
#[derive(Default)]
pub struct Logins(RefCell<HashMap<String, Rc<Attempt>>>);

impl Logins {
    pub async fn begin(&self, cx: &Context, row: String) -> Result<String> {
        let (name, url) = find_login_key(&row)?;
        let remedy = format!("register a client there, and run `dsh mcp login {name}` with its --client-id and --port");
        let request = Request { name, url, probe: PROBE.into(), scopes: vec![], client_id: None, port: 0, extra: None };
        let attempt = Attempt::begin(cx, request).await.map_err(|error| match error.is("CLIENT_ID_NEEDED") {
            true => Error::new(&error.code, format!("{error}; {remedy}")),
            false => error,
        })?;
        let page = attempt.url();
        self.0.borrow_mut().insert(row, attempt.into());
        Ok(page)
    }

    pub fn attempt(&self, row: &str) -> Result<Rc<Attempt>> {
        let missing = || Error::new("NOT_PENDING", format!("no login to {row} is under way; begin one"));
        self.0.borrow().get(row).cloned().ok_or_else(missing)
    }

    pub async fn finish(&self, cx: &Context, row: String) -> Result<()> {
        let attempt = self.attempt(&row)?;
        let finished = attempt.finish(cx).await;
        self.0.borrow_mut().retain(|_, other| !Rc::ptr_eq(other, &attempt));
        finished?;
        // The client may have given up on the server.
        host::reload(row).await
    }
}
