//! Starts the MCP servers that an editor names, each as a child in its session's scope.

use crate::Acp;
use crate::session::Session;
use dsh_sdk::children::{ChildRow, Component};
use dsh_sdk::prelude::*;
use dsh_sdk::{random, warn, workers};
use serde_json::{Value, json};

const MAX_NAME_CHARS: usize = 32;
pub const LOOPBACK: &str = "loopback";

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
        let is_local = self.url.as_deref().is_some_and(is_local);
        let mut config = match self.command {
            Some(command) => json!({"transport": "stdio", "command": command, "args": self.args, "env": map(self.env)}),
            None => json!({"transport": "streamable-http", "url": self.url, "headers": map(self.headers)}),
        };
        config["serverName"] = String::from_iter(self.name.chars().take(MAX_NAME_CHARS).map(plain)).into();
        config["session"] = json!(session.id);
        // A server elsewhere must not be able to redirect to this machine.
        let origins = Acp::get().config.mcp_origins.iter().filter(|origin| is_local || *origin != LOOPBACK);
        let http = Value::from_iter(origins.map(|origin| json!({"origin": origin})));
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

fn is_local(url: &str) -> bool {
    let rest = url.split_once("://").map_or("", |(_, rest)| rest);
    let after_host = ["localhost", "127.0.0.1", "[::1]"].into_iter().find_map(|host| rest.strip_prefix(host));
    after_host.is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '/']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machines_own_names_are_local() {
        assert!(["http://localhost:81/mcp", "https://127.0.0.1", "http://[::1]/"].into_iter().all(is_local));
        assert!(!["http://localhost.a.test", "http://a.test/localhost", "localhost"].into_iter().any(is_local));
    }
}
