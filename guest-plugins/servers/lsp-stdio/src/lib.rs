//! Runs language servers as child processes. Each starts at its first query, in the sandbox of the agent that sent the
//! query.

mod connection;
mod progress;
mod responses;

use connection::Connection;
use dsh_sdk::Confinement;
use dsh_sdk::fs::fs;
use dsh_sdk::lsp::{Answer, Query, provider, registry};
use dsh_sdk::prelude::*;
use dsh_sdk::task::Mutex;
use serde_json::Value;
use std::collections::BTreeMap;

const MAX_SOURCE_BYTES: u64 = 4_000_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-dsh-trusted" = true))]
struct Config {
    servers: BTreeMap<String, Server>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Server {
    command: String,
    #[serde(default)]
    args: Vec<String>,
    /// Such as `{.py: python}`.
    extension_to_language: BTreeMap<String, String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    initialization_options: Value,
    /// What the server gets when it asks for its settings.
    #[serde(default)]
    configuration: Value,
    /// How long a question waits for the server to finish indexing. The default is 20 seconds.
    index_wait_ms: Option<u64>,
}

/// A workspace, and the confinement under which it is served.
type ConnectionKey = (String, Option<Confinement>);

struct Provider {
    name: String,
    server: Server,
    /// The lock is held for the whole of a query.
    running: Mutex<Vec<(ConnectionKey, Connection)>>,
}

struct LspStdio;
export!(LspStdio: provider);

impl Plugin for LspStdio {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        for (name, server) in config.servers {
            let extensions = server.extension_to_language.keys().cloned().collect();
            let provider = Callback::new(&cx, provider::NAME, Provider { name, server, running: Mutex::default() })?;
            registry::register(&cx, extensions, provider).await?;
        }
        Ok(())
    }
}

impl provider::Guest for LspStdio {
    async fn ask(via: &Callback, cx: &Context, query: Query) -> Result<Answer> {
        let provider = via.target::<Provider>()?;
        let text = read_source(cx, &query).await?;
        let answer = match provider.ask(cx, &query, &text).await {
            Err(error) if error.is(dsh_jsonrpc::CLOSED) => provider.ask(cx, &query, &text).await,
            answer => answer,
        };
        answer.map_err(|error| match error.code.as_str() {
            dsh_jsonrpc::CLOSED => Error::new("LSP_UNAVAILABLE", error.message),
            code if code.starts_with("LSP_") => error,
            code => Error::new(code, format!("the language server {}: {error}", provider.name)),
        })
    }
}

async fn read_source(cx: &Context, Query { workspace, file, .. }: &Query) -> Result<String> {
    if !file.starts_with(&format!("{}/", workspace.trim_end_matches('/'))) {
        return Err(Error::new("LSP_WORKSPACE_REQUIRED", format!("{file} is outside the workspace {workspace}")));
    }
    let part = fs::read(cx, file.clone(), 0, MAX_SOURCE_BYTES).await?;
    if part.info.size > MAX_SOURCE_BYTES {
        return Err(Error::new(
            "FS_TOO_LARGE",
            format!("{file} has over {MAX_SOURCE_BYTES} bytes; search it with grep"),
        ));
    }
    Ok(String::from_utf8_lossy(&part.bytes.to_vec()).trim_start_matches('\u{feff}').into())
}

impl Provider {
    async fn ask(&self, cx: &Context, query: &Query, text: &str) -> Result<Answer> {
        let mut running = cx.until_cancelled(self.running.lock()).await?;
        running.retain(|(_, connection)| !connection.peer.is_closed());
        let key = (query.workspace.clone(), cx.confinement());
        if running.iter().all(|(other, _)| *other != key) {
            running.push((key.clone(), Connection::start(cx, &self.name, &self.server, &query.workspace).await?));
        }
        let (_, connection) = running.iter().find(|(other, _)| *other == key).expect("it was just added");
        let (name, languages) = (query.file.to_lowercase(), self.server.extension_to_language.iter());
        let matching = languages.filter(|(extension, _)| name.ends_with(&extension.to_lowercase()));
        let language = matching.max_by_key(|(extension, _)| extension.len()).map_or("", |(_, language)| language);
        connection.ask(cx, query, language, text).await
    }
}
