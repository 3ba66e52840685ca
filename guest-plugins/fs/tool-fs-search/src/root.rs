//! The folder where a search starts, and the form in which its result paths are shown.

use dsh_sdk::fs::fs;
use dsh_sdk::tools::Call;
use dsh_sdk::{Context, Result};

pub struct Root {
    pub absolute: String,
    /// The path is relative to the working folder if it lies inside it, so that the model can pass results to other
    /// tools unchanged.
    pub display: String,
}

impl Root {
    pub async fn new(cx: &Context, call: &Call, path: &str) -> Result<Self> {
        let path = call.absolute(path)?;
        let absolute = if path.starts_with('~') { fs::resolve(cx, path).await? } else { path };
        Ok(Self::within(call.cwd.as_deref(), &absolute))
    }

    fn within(cwd: Option<&str>, absolute: &str) -> Self {
        let names = |path| str::split(path, '/').filter(|name| !matches!(*name, "" | ".")).collect::<Vec<_>>();
        let root = names(absolute);
        let absolute = format!("/{}", root.join("/"));
        let display = match cwd.and_then(|cwd| root.strip_prefix(names(cwd).as_slice())) {
            Some([]) => ".".into(),
            Some(inside) => inside.join("/"),
            None => absolute.clone(),
        };
        Self { absolute, display }
    }

    /// `found` is relative to the root, and empty for the root itself.
    pub fn display_path(&self, found: &str) -> String {
        match (self.display.as_str(), found) {
            (root, "") => root.into(),
            (".", found) => found.into(),
            (root, found) => format!("{}/{found}", root.trim_end_matches('/')),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_are_shown_relative_to_the_working_folder() {
        for (root, found, display) in [
            ("/ws/.", "a.rs", "a.rs"),
            ("/ws/./src/", "a.rs", "src/a.rs"),
            ("/ws/src/a.rs", "", "src/a.rs"),
            ("/ws/../x", "a.rs", "../x/a.rs"),
            ("/ws2", "a.rs", "/ws2/a.rs"),
            ("/", "a.rs", "/a.rs"),
        ] {
            assert_eq!(Root::within(Some("/ws"), root).display_path(found), display);
        }
    }
}
