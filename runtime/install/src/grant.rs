//! Splits a row's grants into single grants, so that each is shown, allowed and compared by itself.

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};
use std::fmt;

const INTERFACE_KEYS: [&str; 4] = ["call", "provide", "listen", "dispatch"];

/// A flag that is true, or one item of a list.
#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub key: String,
    pub value: Value,
}

impl Grant {
    /// This grant belongs to a bundle, not to a row. It lets the bundle's patch do more than add rows of its own
    /// components.
    pub const PATCH: &str = "patch";

    /// Normalizes the value, so that two spellings of one grant compare equal.
    pub fn new(key: &str, value: impl Into<Value>) -> Self {
        let value = match (key, value.into()) {
            (_, Value::String(name)) if INTERFACE_KEYS.contains(&key) => dsh_kernel::short_name(&name).into(),
            ("http", Value::String(origin)) => json!({"origin": origin}),
            ("process", Value::String(program)) => json!({"program": program}),
            ("fs", Value::String(path)) => match path.rsplit_once(':') {
                Some((path, access @ ("read" | "write"))) => json!({"path": path, "access": access}),
                _ => json!({"path": path, "access": "read"}),
            },
            (_, value) => value,
        };
        Self { key: key.into(), value }
    }

    /// Parses the value of `--grant`: `KEY`, `KEY=TEXT` or `KEY={YAML}`.
    pub fn parse(flag: &str) -> Result<Self> {
        Ok(match flag.split_once('=') {
            None | Some((_, "true")) => Self::new(flag.trim_end_matches("=true"), true),
            Some((key, value)) if value.starts_with('{') => Self::new(key, dsh_config::parse_yaml(value, "--grant")?),
            Some((key, value)) => Self::new(key, value),
        })
    }

    pub fn split(grants: &Map<String, Value>) -> Result<Vec<Self>> {
        let mut singles = Vec::new();
        for (key, value) in grants {
            match value {
                Value::Null | Value::Bool(false) => {}
                Value::Bool(true) => singles.push(Self::new(key, true)),
                Value::Array(items) => singles.extend(items.iter().map(|item| Self::new(key, item.clone()))),
                _ => bail!("the grant {key:?} must be true or a list"),
            }
        }
        Ok(singles)
    }

    pub fn join<'a>(singles: impl IntoIterator<Item = &'a Self>) -> Map<String, Value> {
        let mut grants = Map::new();
        for Self { key, value } in singles {
            match grants.entry(key).or_insert(json!([])) {
                Value::Array(items) if items.contains(value) => {}
                Value::Array(items) if *value != true => items.push(value.clone()),
                flag => *flag = value.clone(),
            }
        }
        grants
    }

    /// Returns the `--grant` flag for this grant, quoted for a shell.
    pub fn flag(&self) -> String {
        let text = self.to_string();
        let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"=:/._-".contains(&byte));
        if is_plain { format!("--grant {text}") } else { format!("--grant '{}'", text.replace('\'', r"'\''")) }
    }
}

/// Writes the shortest form that `parse` reads as the same grant.
impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let texts = self.value.as_object().map_or(vec![&self.value], |fields| fields.values().collect());
        let texts: Vec<_> = texts.into_iter().filter_map(Value::as_str).collect();
        let forms = [self.key.clone(), format!("{}={}", self.key, texts.join(":"))];
        let short = forms.into_iter().find(|form| Self::parse(form).is_ok_and(|parsed| parsed == *self));
        f.write_str(&short.unwrap_or(format!("{}={}", self.key, self.value)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    #[test]
    fn spellings_of_one_grant_are_equal() {
        let written =
            json!({"call": ["dsh:shell/shell@1.0.0"], "mount": true, "fs": [{"access": "write", "path": "/a"}]});
        let flags = ["call=shell", "mount", "fs=/a:write"].map(|flag| Grant::parse(flag).unwrap());
        assert_eq!(Grant::split(written.as_object().unwrap()).unwrap(), flags);
        assert_eq!(Grant::parse("http=*").unwrap().flag(), "--grant 'http=*'");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_shown_grant_reads_back_as_itself(path in "[ -~]{0,12}", access in "read|write", has_secret: bool) {
            let http = if has_secret { json!({"origin": path, "secret": {"name": access}}) } else { json!({"origin": path}) };
            for grant in [Grant::new("fs", json!({"path": path, "access": access})), Grant::new("http", http)] {
                prop_assert_eq!(&Grant::parse(&grant.to_string()).unwrap(), &grant);
                prop_assert_eq!(Grant::split(&Grant::join([&grant, &grant])).unwrap(), [grant]);
            }
        }
    }
}
