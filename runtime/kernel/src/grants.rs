//! The grants that concern other plugins. The embedder reads the rest.

use crate::key::Key;
use serde_json::{Map, Value};

#[derive(Debug, Default)]
pub(crate) struct Grants {
    pub call: Names,
    pub provide: Names,
    pub listen: Names,
    pub dispatch: Names,
    pub confine: bool,
    pub mount: bool,
    /// All of the row's grants, as the row wrote them.
    pub written: Map<String, Value>,
}

#[derive(Debug, Default)]
pub(crate) struct Names(Vec<String>);

impl Names {
    pub fn allows(&self, key: &Key) -> bool {
        self.0.iter().any(|name| key.is_called(name))
    }
}

impl Grants {
    pub const KEYS: [&str; 6] = ["call", "provide", "listen", "dispatch", "confine", "mount"];

    pub fn read(grants: &Map<String, Value>) -> Result<Self, String> {
        let names = |grant: &str| match grants.get(grant) {
            None | Some(Value::Null) => Ok(Names::default()),
            Some(value) => serde_json::from_value(value.clone())
                .map(Names)
                .map_err(|_| format!("`grants.{grant}` must be a list of names, such as `{grant}: [tools/result]`")),
        };
        let flag = |grant: &str| {
            grants
                .get(grant)
                .map_or(Some(false), Value::as_bool)
                .ok_or(format!("`grants.{grant}` must be true or false"))
        };
        Ok(Self {
            call: names("call")?,
            provide: names("provide")?,
            listen: names("listen")?,
            dispatch: names("dispatch")?,
            confine: flag("confine")?,
            mount: flag("mount")?,
            written: grants.clone(),
        })
    }
}

/// Says that a plugin lacks grants, and shows the lines that would give them.
pub fn missing_grants<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    let lines: String = lines.into_iter().map(|line| format!("\n    {line}")).collect();
    format!("it needs more than its row grants. If you trust it with this, add to the row:\n  grants:{lines}")
}

/// Formats the line of YAML that grants these interfaces. Returns `None` if there are no interfaces.
pub(crate) fn line<'a>(grant: &str, keys: impl IntoIterator<Item = &'a Key>) -> Option<String> {
    let quoted = |key: &Key| if key.short().contains(':') { format!("\"{key}\"") } else { key.to_string() };
    let names: Vec<_> = keys.into_iter().map(quoted).collect();
    (!names.is_empty()).then(|| format!("{grant}: [{}]", names.join(", ")))
}

pub(crate) fn denied(grant: &str, key: &Key) -> crate::Error {
    crate::Error::denied(missing_grants(line(grant, [key]).as_deref()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn read(grants: Value) -> Result<Grants, String> {
        Grants::read(grants.as_object().unwrap())
    }

    #[test]
    fn a_grant_covers_exactly_the_interface_it_names() {
        let grants = read(json!({"call": ["shell", "dsh:fs/fs@1.2.0", "acme:a/b"]})).unwrap();
        for (interface, allowed) in [
            ("dsh:shell/shell@1.0.0", true),
            ("dsh:fs/fs@1.0.0", true),
            ("acme:a/b@2.0.0", true),
            ("dsh:shell/env@1.0.0", false),
            ("acme:shell/shell@1.0.0", false),
        ] {
            assert_eq!(grants.call.allows(&Key::of(interface)), allowed, "{interface}");
            assert!(!grants.listen.allows(&Key::of(interface)));
        }
    }

    #[test]
    fn malformed_grants_name_their_form() {
        assert!(read(json!({"listen": "tools/result"})).unwrap_err().contains("list of names"));
        assert!(read(json!({"confine": "yes"})).unwrap_err().contains("true or false"));
    }
}
