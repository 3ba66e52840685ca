//! Starts the MCP servers that an editor names, each as a child in its session's scope.

use crate::Acp;
use crate::session::Session;
use dsh_sdk::children::{ChildRow, Component};
use dsh_sdk::prelude::*;
use dsh_sdk::{random, warn, workers};
use serde_json::{Value, json};

const MAX_NAME_CHARS: usize = 32;

#[derive(Deserialize)]
pub struct Server {
    name: String,
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: Vec<NameValue>,
    url: Option<String>,
    #[serde(default)]
    headers: Vec<NameValue>,
}

#[derive(Deserialize)]
struct NameValue {
    name: String,
    value: String,
}

impl Server {
    /// A server that fails to start gives only a warning, and the session goes on without its tools.
    pub async fn start(self, session: &Session) {
        let map = |pairs: Vec<NameValue>| Value::from_iter(pairs.into_iter().map(|pair| (pair.name, pair.value)));
        let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let mut config = match self.command {
            Some(command) => json!({"transport": "stdio", "command": command, "args": self.args, "env": map(self.env)}),
            None => json!({"transport": "streamable-http", "url": self.url, "headers": map(self.headers)}),
        };
        config["serverName"] = String::from_iter(self.name.chars().take(MAX_NAME_CHARS).map(plain)).into();
        config["session"] = json!(session.id);
        let http = Value::from_iter(Acp::get().config.mcp_origins.iter().map(|origin| json!({"origin": origin})));
        let seams = ["attachments", "questions", "sandbox/policy"];
        let grants = json!({"call": seams, "process": [{"program": "*"}], "http": http});
        let child = ChildRow {
            name: format!("mcp-{:08x}", random() as u32),
            component: Component::Bundled("mcp-client".into()),
            config: config.to_string(),
            grants: grants.to_string(),
            extra: None,
        };
        if let Err(error) = workers::start(&session.cx, child, "{}".into()).await {
            warn!("skipping the MCP server {}: {error}", self.name);
        }
    }
}
