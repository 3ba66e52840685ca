//! A server in the usual `mcpServers` JSON format, and the row that mounts it with only the grants that it needs.

use dsh_sdk::prelude::*;
use serde_json::{Value, json};
use std::collections::BTreeMap;

const CALLS: [&str; 3] = ["attachments", "questions", "sandbox/policy"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Server {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub disabled: bool,
}

/// Splits `PREFIX${NAME}` into the prefix and the name.
fn parse_reference(value: &str) -> Option<(&str, &str)> {
    let (prefix, name) = value.strip_suffix('}')?.rsplit_once("${")?;
    let name = name.strip_prefix("env:").unwrap_or(name);
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_').then_some((prefix, name))
}

impl Server {
    pub fn into_row(self, name: &str, network: bool) -> Result<Value, String> {
        if !(1..=32).contains(&name.len()) || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
            return Err("a name is up to 32 letters, digits, `_` and `-`".into());
        }
        let (mut config, grants) = match (&self.command, &self.url) {
            (Some(command), None) => self.stdio_config_and_grants(command, network)?,
            (None, Some(url)) => self.http_config_and_grants(name, url)?,
            _ => return Err("it needs either a command or a URL".into()),
        };
        if config.to_string().contains("${") {
            let rule = "`${NAME}` works only as the value of the variable NAME, or at the end of a header";
            return Err(format!("{rule}; write the rest out"));
        }
        config["serverName"] = name.into();
        // The client enforces its own time limits, and its results may hold images, so the kernel's limits are raised.
        let limits =
            json!({"callTimeoutMs": 0, "busyMs": 30_000, "memoryMb": 1024, "messageMb": 128, "hostMemoryMb": 512});
        let (disabled, optional) = (self.disabled, true);
        Ok(
            json!({"id": name, "name": "mcp-client", "disabled": disabled, "optional": optional, "config": config, "grants": grants, "limits": limits}),
        )
    }

    fn stdio_config_and_grants(&self, command: &str, network: bool) -> Result<(Value, Value), String> {
        if command.contains('/') && !command.starts_with('/') {
            return Err(format!("{command} would depend on the workspace; give its absolute path"));
        }
        let mut env = self.env.clone();
        let secrets: Vec<_> = env
            .extract_if(.., |name, value| parse_reference(value) == Some(("", name)))
            .map(|(name, _)| name)
            .collect();
        let mut config = json!({"transport": "stdio", "command": command, "args": self.args, "env": env});
        self.cwd.iter().for_each(|cwd| config["cwd"] = json!(cwd));
        let process = json!([{"program": command, "args": self.args, "network": network, "secrets": secrets}]);
        Ok((config, json!({"call": CALLS, "process": process, "http": []})))
    }

    fn http_config_and_grants(&self, name: &str, url: &str) -> Result<(Value, Value), String> {
        if !url.starts_with("http://") && !url.starts_with("https://") {
            return Err("its URL must start with http:// or https://".into());
        }
        let (mut headers, mut grant) = (self.headers.clone(), json!({"origin": url}));
        let secret = self.headers.iter().find_map(|(header, value)| Some((header, parse_reference(value)?)));
        if let Some((header, (prefix, name))) = secret {
            headers.remove(header);
            grant["secret"] = json!({"name": name, "header": header, "prefix": prefix});
        } else {
            grant["login"] = name.into();
        }
        let config = json!({"transport": "streamable-http", "url": url, "headers": headers});
        Ok((config, json!({"call": CALLS, "process": [], "http": [grant]})))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(server: Value) -> Result<Value, String> {
        serde_json::from_value::<Server>(server).unwrap().into_row("s", false)
    }

    #[test]
    fn references_become_secrets_that_the_host_adds() {
        let stdio = row(json!({"command": "npx", "env": {"TOKEN": "${env:TOKEN}", "MODE": "x"}})).unwrap();
        assert_eq!(
            (&stdio["config"]["env"], &stdio["grants"]["process"][0]["secrets"]),
            (&json!({"MODE": "x"}), &json!(["TOKEN"]))
        );
        let http = row(json!({"url": "https://a.test/mcp", "headers": {"Authorization": "Bearer ${KEY}"}})).unwrap();
        assert_eq!(
            http["grants"]["http"][0]["secret"],
            json!({"name": "KEY", "header": "Authorization", "prefix": "Bearer "})
        );
    }

    #[test]
    fn what_can_not_work_is_explained() {
        for (server, why) in [
            (json!({}), "either"),
            (json!({"command": "./run"}), "absolute"),
            (json!({"command": "npx", "args": ["${HOME}"]}), "write the rest out"),
            (json!({"command": "npx", "env": {"A": "${B}"}}), "write the rest out"),
        ] {
            assert!(row(server).unwrap_err().contains(why), "{why}");
        }
    }
}
