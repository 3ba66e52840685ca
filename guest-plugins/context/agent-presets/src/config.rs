use dsh_sdk::prelude::*;
use serde_json::Value;

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[schemars(extend("x-dsh-trusted" = true))]
pub struct Config {
    /// The preset of an agent that names none.
    pub default: String,
    /// The folder of the user's presets.
    #[schemars(extend("format" = "path"))]
    pub root: String,
    /// The grants that a preset's plugins may ask for, in the same words.
    pub grantable: Grantable,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            default: crate::STANDARD.into(),
            root: "$DSH_HOME/.agent-presets".into(),
            grantable: Grantable::default(),
        }
    }
}

#[derive(Default, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields, default)]
pub struct Grantable {
    call: Vec<Value>,
    listen: Vec<Value>,
    env: Vec<Value>,
    fs: Vec<Value>,
    http: Vec<Value>,
    process: Vec<Value>,
}

impl Grantable {
    /// Returns the first of `grants` that the user has not listed as grantable. Without this check, the kernel would
    /// let a child have every grant of this row.
    pub fn first_disallowed(&self, grants: &Value) -> Option<String> {
        let offered = serde_json::to_value(self).unwrap_or_default();
        let is_offered = |key: &str, requested: &Value| match (requested, &offered[key]) {
            (Value::Array(requested), Value::Array(offered)) => requested.iter().all(|item| offered.contains(item)),
            (requested, _) => matches!(requested, Value::Null | Value::Bool(false)),
        };
        let (key, requested) = grants.as_object()?.iter().find(|(key, requested)| !is_offered(key, requested))?;
        Some(format!("{key}: {requested}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn only_what_the_user_offered_is_granted() {
        let grantable = Grantable { call: vec![json!("fs")], ..Grantable::default() };
        assert_eq!(grantable.first_disallowed(&json!({"call": ["fs"], "listen": [], "app": false})), None);
        for grants in [json!({"call": ["fs", "session/store"]}), json!({"provide": ["fs"]}), json!({"mount": true})] {
            assert!(grantable.first_disallowed(&grants).is_some(), "{grants}");
        }
    }
}
