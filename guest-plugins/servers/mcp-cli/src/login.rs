//! `dsh mcp login` and `logout`. The host does the OAuth exchange and keeps the tokens.

use crate::file::ServerFile;
use crate::invalid;
use dsh_sdk::host::console;
use dsh_sdk::host::login::{self, Attempt, Request};
use dsh_sdk::prelude::*;
use dsh_sdk::{Canceller, task, text};
use serde_json::Value;
use std::rc::Rc;

/// Some servers greet anyone, and ask for a login only when they are asked for something.
const PROBE: &str = r#"{"jsonrpc":"2.0","id":0,"method":"tools/list","params":{}}"#;

#[derive(Default)]
pub struct Options {
    pub scopes: Vec<String>,
    pub client_id: Option<String>,
    pub port: u16,
}

/// The name and the URL under which the host keeps a row's login.
fn key_of(row: &Value) -> Option<(String, String)> {
    let name = row["grants"]["http"][0]["login"].as_str().or(row["id"].as_str())?;
    Some((name.into(), row["config"]["url"].as_str()?.into()))
}

pub fn exists(row: &Value) -> bool {
    key_of(row).is_some_and(|(name, url)| login::exists(&name, &url).unwrap_or_default())
}

/// Returns false if the row had no login.
pub async fn remove(cx: &Context, row: &Value) -> Result<bool> {
    match key_of(row).filter(|(_, url)| url.starts_with("http")) {
        Some((name, url)) => login::remove(cx, name, url).await,
        None => Ok(false),
    }
}

pub async fn log_out(cx: &Context, path: &str, server: &str) -> Result<String> {
    let file = ServerFile::read(path).await?;
    Ok(match remove(cx, &file.rows()[file.index_of(server)?]).await? {
        true => format!("Logged out of {server}\n"),
        false => format!("You were not logged in to {server}\n"),
    })
}

pub async fn log_in(cx: &Context, path: &str, server: &str, options: Options) -> Result<String> {
    let file = ServerFile::read(path).await?;
    let row = &file.rows()[file.index_of(server)?];
    let (name, url) =
        key_of(row).ok_or_else(|| invalid(format!("{server} is a command, and only a URL has a login")))?;
    let grant = &row["grants"]["http"][0];
    let mut headers = row["config"]["headers"].as_object().into_iter().flatten().map(|(header, _)| header.as_str());
    let is_authorization = |header: &str| header.eq_ignore_ascii_case("authorization");
    if headers.any(is_authorization) || grant["secret"]["header"].as_str().is_some_and(is_authorization) {
        return Err(invalid(format!("{server} sends a token of its own; to log in instead, add it again without one")));
    }

    let Options { scopes, client_id, port } = options;
    let request = Request { name: name.clone(), url, probe: PROBE.into(), scopes, client_id, port, extra: None };
    let failed = |error: Error| {
        let remedy = "; register a client there, and give its --client-id and --port";
        invalid(format!("can't log in to {server}: {error}{}", if error.is("CLIENT_ID_NEEDED") { remedy } else { "" }))
    };
    let attempt = Rc::new(Attempt::begin(cx, request).await.map_err(failed)?);
    let lead = if attempt.open_browser() { "Log in with the browser that has opened, at" } else { "To log in, open" };
    console::print_error(&format!("{lead}\n\n  {}\n\n", attempt.url()));
    let pasting = Canceller::new(cx);
    task::spawn(take_pasted(pasting.context(), attempt.clone()));
    let finished = attempt.finish(cx).await;
    pasting.cancel();
    finished.map_err(failed)?;

    if grant["login"].is_null() {
        let allow = |file: &mut ServerFile| file.set(server, &["grants", "http", "0", "login"], &name.into());
        ServerFile::change(path, allow).await?;
    }
    Ok(format!("Logged in to {server}\n"))
}

/// A browser on another machine can't come back to this one's loopback, so the person brings its address instead.
async fn take_pasted(cx: Context, attempt: Rc<Attempt>) {
    let prompt = "Waiting. If the browser ends at a page that does not load, paste that page's address here:\n";
    while let Ok(Some(address)) = console::ask(&cx, prompt.into()).await {
        match attempt.submit(&address) {
            Ok(()) => break,
            Err(error) => console::print_error(&format!("{}\n", text::escape_controls(&error.message))),
        }
    }
}
