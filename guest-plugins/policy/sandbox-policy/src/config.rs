//! The policy's config, with the user's folders resolved to real paths.

use dsh_sdk::host::file_types::FileKind;
use dsh_sdk::host::{files, hosts};
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::allowances;
use dsh_sdk::{SandboxMode, available, extra};
use serde_json::json;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Config {
    /// For a session that has logged no mode of its own.
    pub mode: SandboxMode,
    /// The workspace of sessions that have no working folder.
    #[schemars(extend("format" = "path"))]
    pub workspace_root: Option<String>,
    /// Whether confined commands may reach the network.
    pub network: bool,
    /// Hosts that are open although the network is not, such as `pypi.org`, `*.example.com` or `localhost:5432`.
    pub allow_hosts: Vec<String>,
    /// Ports at which this machine reaches the servers that commands start.
    pub publish: Vec<u16>,
    pub limits: Limits,
    /// More folders that `workspace-write` may change.
    #[schemars(extend("items" = {"type": "string", "format": "path"}))]
    pub additional_roots: Vec<String>,
    /// Paths and globs that tools and commands can't read.
    pub hide: Vec<String>,
    /// Variables that commands get although they look secret.
    pub pass_env: Vec<String>,
}

/// What a command and its descendants may use. 0 lifts a limit, and an absent one has its default.
#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Limits {
    #[serde(skip_serializing_if = "Option::is_none")]
    processes: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    memory_mb: Option<u32>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            mode: SandboxMode::ReadOnly,
            workspace_root: None,
            network: false,
            additional_roots: Vec::new(),
            hide: Vec::new(),
            pass_env: Vec::new(),
            allow_hosts: Vec::new(),
            publish: Vec::new(),
            limits: Limits::default(),
        }
    }
}

impl Config {
    /// The `extra` of a confinement.
    pub fn extra(&self) -> Option<String> {
        let mut extra = crate::privacy::extra(self);
        if !self.allow_hosts.is_empty() {
            extra::set(&mut extra, "hosts", self.allow_hosts.as_slice());
        }
        if !self.publish.is_empty() {
            extra::set(&mut extra, "publish", self.publish.as_slice());
        }
        if self.limits != Limits::default() {
            extra::set(&mut extra, "limits", json!(self.limits));
        }
        extra
    }

    /// Links are followed now, before any command could have planted one.
    pub async fn resolved(mut self, cx: &Context) -> Result<Self> {
        crate::privacy::check(&self)?;
        if available(allowances::NAME) {
            self.network |= allowances::network(cx).await?;
            self.additional_roots.extend(allowances::roots(cx).await?);
            self.allow_hosts.extend(if_implemented(allowances::hosts(cx).await)?);
            self.publish.extend(if_implemented(allowances::published_ports(cx).await)?);
            self.mode = if_implemented(allowances::mode(cx).await)?.unwrap_or(self.mode);
        }
        for host in &mut self.allow_hosts {
            let explain = |error: Error| Error::config(format!("allowHosts can't hold {host:?}: {error}"));
            *host = hosts::normalize(host).map_err(explain)?;
        }
        self.allow_hosts.sort();
        self.allow_hosts.dedup();
        self.publish.sort();
        self.publish.dedup();
        if self.publish.contains(&0) {
            return Err(Error::config("publish can't hold 0: give a port from 1 to 65535"));
        }
        let paths = self.additional_paths().map_err(Error::config)?;
        self.additional_roots.clear();
        for path in paths {
            match files::stat(cx, path.clone(), true).await? {
                Some(found) if found.kind == FileKind::Directory => self.additional_roots.push(found.path),
                found => {
                    let problem = if found.is_some() { "is not a folder" } else { "does not exist; create it first" };
                    return Err(Error::config(format!("{path}, from --add-dir or additionalRoots, {problem}")));
                }
            }
        }
        Ok(self)
    }

    fn additional_paths(&self) -> Result<Vec<String>, String> {
        if let Some(root) = self.workspace_root.as_ref().filter(|root| !root.starts_with('/')) {
            return Err(format!("workspaceRoot `{root}` is not an absolute path"));
        }
        let absolute = |path: &String| match &self.workspace_root {
            _ if path.is_empty() => Err("a folder from --add-dir or additionalRoots is empty".into()),
            _ if path.starts_with('/') => Ok(path.clone()),
            Some(root) => Ok(format!("{}/{path}", root.trim_end_matches('/'))),
            None => Err(format!("`{path}` in additionalRoots is relative; make it absolute, or set workspaceRoot")),
        };
        self.additional_roots.iter().map(absolute).collect()
    }
}

/// A provider that was built before a function existed allows nothing through it.
fn if_implemented<T: Default>(answer: Result<T>) -> Result<T> {
    answer.or_else(|error| if error.is("UNIMPLEMENTED") { Ok(T::default()) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(root: Option<&str>, additional: &str) -> Result<Vec<String>, String> {
        let (workspace_root, additional_roots) = (root.map(String::from), vec![additional.into()]);
        Config { workspace_root, additional_roots, ..Config::default() }.additional_paths()
    }

    #[test]
    fn relative_folders_start_at_the_workspace_root() {
        assert_eq!(paths(Some("/ws/"), "../lib").unwrap(), ["/ws/../lib"]);
        assert_eq!(paths(None, "/lib").unwrap(), ["/lib"]);
        assert!(paths(None, "lib").unwrap_err().contains("set workspaceRoot"));
        assert!(paths(Some("ws"), "/lib").unwrap_err().contains("not an absolute path"));
        assert!(paths(Some("/ws"), "").unwrap_err().contains("empty"));
    }
}
