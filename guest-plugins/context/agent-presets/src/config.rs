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
    /// The first of `grants` that the user has not offered. The kernel would let a child have all that this row has.
    pub fn beyond(&self, grants: &Value) -> Option<String> {
        let offered = serde_json::to_value(self).unwrap_or_default();
        let is_offered = |key: &str, wanted: &Value| match (wanted, &offered[key]) {
            (Value::Array(wanted), Value::Array(offered)) => wanted.iter().all(|item| offered.contains(item)),
            (wanted, _) => matches!(wanted, Value::Null | Value::Bool(false)),
        };
        let (key, wanted) = grants.as_object()?.iter().find(|(key, wanted)| !is_offered(key, wanted))?;
        Some(format!("{key}: {wanted}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn only_what_the_user_offered_is_granted() {
        let grantable = Grantable { call: vec![json!("fs")], ..Grantable::default() };
        assert_eq!(grantable.beyond(&json!({"call": ["fs"], "listen": [], "app": false})), None);
        for grants in [json!({"call": ["fs", "session/store"]}), json!({"provide": ["fs"]}), json!({"mount": true})] {
            assert!(grantable.beyond(&grants).is_some(), "{grants}");
        }
    }
}
