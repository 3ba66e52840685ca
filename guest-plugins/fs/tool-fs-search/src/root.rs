//! Where a search starts, and how its results are spelled.

use dsh_sdk::Result;
use dsh_sdk::tools::Call;

pub struct Root {
    pub absolute: String,
    /// Relative to the working folder if it lies inside, so that the model can pass results on as they are.
    pub shown: String,
}

impl Root {
    pub fn new(call: &Call, path: &str) -> Result<Self> {
        Ok(Self::within(call.cwd.as_deref(), &call.absolute(path)?))
    }

    fn within(cwd: Option<&str>, absolute: &str) -> Self {
        let names = |path| str::split(path, '/').filter(|name| !matches!(*name, "" | ".")).collect::<Vec<_>>();
        let root = names(absolute);
        let absolute = format!("/{}", root.join("/"));
        let shown = match cwd.and_then(|cwd| root.strip_prefix(names(cwd).as_slice())) {
            Some([]) => ".".into(),
            Some(inside) => inside.join("/"),
            None => absolute.clone(),
        };
        Self { absolute, shown }
    }

    /// `found` is relative to the root, and empty for the root itself.
    pub fn show(&self, found: &str) -> String {
        match (self.shown.as_str(), found) {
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
    fn results_are_spelled_from_the_working_folder() {
        for (root, found, shown) in [
            ("/ws/.", "a.rs", "a.rs"),
            ("/ws/./src/", "a.rs", "src/a.rs"),
            ("/ws/src/a.rs", "", "src/a.rs"),
            ("/ws/../x", "a.rs", "../x/a.rs"),
            ("/ws2", "a.rs", "/ws2/a.rs"),
            ("/", "a.rs", "/a.rs"),
        ] {
            assert_eq!(Root::within(Some("/ws"), root).show(found), shown);
        }
    }
}
