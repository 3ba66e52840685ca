//! Package names, and the parts of `package.json` that are needed before the runner reads it.

use serde_json::Value;
use std::path::Path;

pub const MANIFEST: &str = "package.json";

/// Such a name is safe as a path and in a URL.
pub fn is_package_name(name: &str) -> bool {
    let is_plain = |part: &str| {
        !part.is_empty()
            && !part.starts_with('.')
            && part != "node_modules"
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    };
    let parts = name.strip_prefix('@').and_then(|scoped| scoped.split_once('/')).map_or([name; 2], Into::into);
    name.len() <= 214 && parts.into_iter().all(is_plain)
}

/// Splits `@scope/name/sub` into the package's name and `/sub`.
pub fn split_specifier(specifier: &str) -> Option<(&str, &str)> {
    let end = specifier.match_indices('/').nth(specifier.starts_with('@').into()).map_or(specifier.len(), |(at, _)| at);
    Some(specifier.split_at(end)).filter(|(name, _)| is_package_name(name))
}

/// Splits `NAME@RANGE`, where the range may be left out.
pub fn split_version(spec: &str) -> (&str, &str) {
    spec.match_indices('@').find(|(at, _)| *at > 0).map_or((spec, "latest"), |(at, _)| (&spec[..at], &spec[at + 1..]))
}

pub fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
}

pub fn read(folder: &Path) -> Option<Value> {
    parse(dsh_config::read_text(&folder.join(MANIFEST)).ok()??.as_bytes()).ok()
}

/// The names and ranges under a key such as `dependencies`.
pub fn ranges<'a>(manifest: &'a Value, key: &str) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
    let listed = manifest[key].as_object().into_iter().flatten();
    listed.map(|(name, range)| (name.as_str(), range.as_str().unwrap_or("*")))
}

/// The path in the package that importing `subpath` leads to. `subpath` is empty or starts with a slash.
pub fn entry(manifest: &Value, subpath: &str) -> Option<String> {
    fn target(value: &Value) -> Option<&str> {
        let is_met = |condition: &str| ["node", "import", "default"].contains(&condition);
        match value {
            Value::Object(choices) => choices.iter().filter(|(key, _)| is_met(key)).find_map(|(_, it)| target(it)),
            Value::Array(choices) => choices.iter().find_map(target),
            other => other.as_str(),
        }
    }
    let (exports, wanted) = (&manifest["exports"], format!(".{subpath}"));
    let matching = |(pattern, value): (&String, &Value)| {
        let (start, end) = pattern.split_once('*')?;
        Some(target(value)?.replace('*', wanted.strip_prefix(start)?.strip_suffix(end)?))
    };
    match exports {
        Value::Null if subpath.is_empty() => Some(manifest["main"].as_str().unwrap_or("index").into()),
        Value::Null => Some(wanted),
        _ if subpath.is_empty() && exports.get(".").is_none() => target(exports).map(String::from),
        _ => target(&exports[&wanted]).map(String::from).or_else(|| exports.as_object()?.iter().find_map(matching)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_name_that_could_leave_node_modules_is_no_name() {
        for name in ["a", "a.b_c-1", "@scope/name"] {
            assert!(is_package_name(name), "{name}");
        }
        for name in ["", "..", ".bin", "a/b", "@scope", "@scope/..", "@../a", "@a/b/c", "/a", "a?b", "node_modules"] {
            assert!(!is_package_name(name), "{name}");
        }
        assert_eq!(split_specifier("@a/b/c/d.js"), Some(("@a/b", "/c/d.js")));
        assert_eq!(split_specifier("./a"), None);
        assert_eq!([split_version("@a/b@^1"), split_version("@a/b")], [("@a/b", "^1"), ("@a/b", "latest")]);
    }

    #[test]
    fn the_entry_follows_exports_and_then_main() {
        let exports = json!({"exports": {".": {"types": "./t.d.ts", "import": "./m.js"}, "./x/*": "./lib/*.js"}});
        assert_eq!(entry(&exports, "").unwrap(), "./m.js");
        assert_eq!(entry(&exports, "/x/y").unwrap(), "./lib/y.js");
        assert_eq!(entry(&exports, "/z"), None);
        assert_eq!(entry(&json!({"exports": {"default": "./d.js"}}), "").unwrap(), "./d.js");
        assert_eq!(entry(&json!({"main": "lib/a.js"}), "").unwrap(), "lib/a.js");
    }
}
