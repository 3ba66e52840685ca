//! The policy's config, with the user's folders resolved to real paths.

use dsh_sdk::host::file_types::FileKind;
use dsh_sdk::host::files;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::allowances;
use dsh_sdk::{SandboxMode, available};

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
    /// More folders that `workspace-write` may change.
    #[schemars(extend("items" = {"type": "string", "format": "path"}))]
    pub additional_roots: Vec<String>,
    /// Paths and globs that tools and commands can't read.
    pub hide: Vec<String>,
    /// Variables that commands get although they look secret.
    pub pass_env: Vec<String>,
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
        }
    }
}

impl Config {
    /// Links are followed now, before any command could have planted one.
    pub async fn resolved(mut self, cx: &Context) -> Result<Self> {
        crate::privacy::check(&self)?;
        if available(allowances::NAME) {
            self.network |= allowances::network(cx).await?;
            self.additional_roots.extend(allowances::roots(cx).await?);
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
