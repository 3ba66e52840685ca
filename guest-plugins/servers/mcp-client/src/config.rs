use dsh_sdk::prelude::*;
use std::collections::BTreeMap;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-dsh-trusted" = true))]
pub struct Config {
    /// Up to 32 of `A-Z a-z 0-9 _ -`.
    pub server_name: String,
    pub transport: Transport,
    pub command: Option<String>,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The workspace by default.
    pub cwd: Option<String>,
    /// The live session in whose workspace and mode the program runs. By default it runs as for a new one.
    pub session: Option<String>,
    pub url: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    #[serde(default = "default_timeout_ms")]
    pub tool_call_timeout_ms: u64,
    /// For connecting and listing the tools.
    #[serde(default = "default_timeout_ms")]
    pub startup_timeout_ms: u64,
    #[serde(default)]
    pub fail_on_startup_error: bool,
    #[serde(default)]
    pub reconnect: Reconnect,
}

fn default_timeout_ms() -> u64 {
    60_000
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    Stdio,
    StreamableHttp,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Reconnect {
    pub enabled: bool,
    /// It doubles with each attempt.
    pub initial_delay_ms: u64,
    /// A connection that lasts this long starts the count of attempts again.
    pub max_delay_ms: u64,
    pub max_attempts: u32,
}

impl Default for Reconnect {
    fn default() -> Self {
        Self { enabled: true, initial_delay_ms: 500, max_delay_ms: 30_000, max_attempts: 10 }
    }
}

impl Config {
    pub fn check(&self) -> Result<(), &'static str> {
        let is_plain = self.server_name.chars().all(crate::catalog::is_plain);
        match (&self.transport, &self.command, &self.url) {
            _ if !is_plain || !(1..=32).contains(&self.server_name.len()) => {
                Err("`serverName` must be up to 32 letters, digits, `_` and `-`")
            }
            (Transport::Stdio, Some(_), None) | (Transport::StreamableHttp, None, Some(_)) => Ok(()),
            _ => Err("the transport stdio takes a `command`, and streamable-http a `url`"),
        }
    }

    pub fn url(&self) -> &str {
        self.url.as_deref().unwrap_or_default()
    }

    /// Returns the name used for the server in messages.
    pub fn title(&self) -> String {
        format!("the MCP server {}", self.server_name)
    }
}
