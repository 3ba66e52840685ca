//! The names by which imports are matched with exports.

use std::fmt;
use std::sync::Arc;

/// An interface's name and its range of compatible versions, such as `dsh:fs/fs@1`. Plugins are wired by key.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Key {
    text: Arc<str>,
    /// The bounds of `unversioned` and `short` within `text`. They are stored because every call needs them.
    name_end: usize,
    short: (usize, usize),
}

impl Key {
    pub fn of(interface: &str) -> Self {
        let Some((name, version)) = interface.split_once('@') else { return Self::new(interface.into()) };
        let release = version.split('+').next().unwrap_or(version);
        let track = match release.split('.').collect::<Vec<_>>()[..] {
            _ if release.contains('-') => release.into(),
            ["0", "0", ..] => release.into(),
            ["0", minor, ..] => format!("0.{minor}"),
            [major, ..] => major.into(),
            [] => String::new(),
        };
        Self::new(format!("{name}@{track}"))
    }

    fn new(text: String) -> Self {
        let name = unversioned(&text);
        let path = name.strip_prefix("dsh:");
        let package = path.and_then(|path| path.split_once('/')).filter(|(package, name)| package == name);
        let start = name.len() - path.unwrap_or(name).len();
        let end = package.map_or(name.len(), |(package, _)| start + package.len());
        Self { name_end: name.len(), short: (start, end), text: text.into() }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn unversioned(&self) -> &str {
        &self.text[..self.name_end]
    }

    /// The name that grants and messages use. It is derived from the interface's name alone, so that no plugin can
    /// claim another's.
    pub fn short(&self) -> &str {
        &self.text[self.short.0..self.short.1]
    }

    /// Whether `name`, as a user or a guest wrote it, refers to this interface.
    pub fn is_called(&self, name: &str) -> bool {
        let version = || name.strip_prefix(self.unversioned());
        name == self.short() || version().is_some_and(|version| version.is_empty() || version.starts_with('@'))
    }
}

pub(crate) fn unversioned(interface: &str) -> &str {
    interface.split_once('@').map_or(interface, |(name, _)| name)
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.short())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compatible_versions_share_a_key() {
        for (a, b, same) in [
            ("1.0.0", "1.4.2", true),
            ("1.0.0", "1.0.0+build", true),
            ("1.0.0", "2.0.0", false),
            ("0.2.0", "0.2.9", true),
            ("0.2.0", "0.3.0", false),
            ("0.0.1", "0.0.2", false),
            ("1.0.0", "1.0.0-rc.1", false),
        ] {
            assert_eq!(Key::of(&format!("a:b/c@{a}")) == Key::of(&format!("a:b/c@{b}")), same, "{a} and {b}");
        }
    }

    #[test]
    fn only_our_namespace_is_shortened() {
        for (interface, short) in
            [("dsh:shell/shell@1.0.0", "shell"), ("dsh:tools/result@1.0.0", "tools/result"), ("x:fs/fs", "x:fs/fs")]
        {
            assert_eq!(Key::of(interface).short(), short);
        }
    }
}
