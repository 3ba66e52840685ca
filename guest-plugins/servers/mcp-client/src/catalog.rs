//! Lists what the server offers, and gives its tools names that every model accepts.

use crate::connection::Connection;
use dsh_sdk::prelude::*;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const MAX_NAME_CHARS: usize = 64;
const PREFIX_CHARS: usize = 51;
const MAX_PAGES: usize = 100;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedTool {
    pub name: String,
    pub description: Option<String>,
    #[serde(default)]
    pub input_schema: Value,
    #[serde(default)]
    pub annotations: Value,
}

impl ListedTool {
    /// A tool without a schema takes any arguments.
    pub fn read(listed: Value) -> Result<Self> {
        let name = listed["name"].clone();
        let mut tool =
            Self::deserialize(listed).map_err(|error| Error::new("MCP_MALFORMED", format!("{name}: {error}")))?;
        if tool.input_schema.is_null() || tool.input_schema.is_object() && tool.input_schema["type"].is_null() {
            tool.input_schema["type"] = "object".into();
        }
        Ok(tool)
    }
}

/// Returns the items under `key` in every page of `method`. They are left unread, so that a bad one spoils no other.
pub async fn list(cx: &Context, connection: &Connection, method: &str, key: &str) -> Result<Vec<Value>> {
    let (mut items, mut params) = (Vec::new(), json!({}));
    for _ in 0..MAX_PAGES {
        let mut page = connection.request(cx, method, params, None).await?;
        let Some(Value::Array(listed)) = page.get_mut(key).map(Value::take) else {
            return Err(Error::new("MCP_MALFORMED", format!("its answer to {method} has no `{key}`")));
        };
        items.extend(listed);
        match page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) {
            Some(cursor) => params = json!({"cursor": cursor}),
            None => return Ok(items),
        }
    }
    Err(Error::new("MCP_UNSUPPORTED", format!("its list of {key} has over {MAX_PAGES} pages")))
}

pub fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// A name that has to be changed gets a digest as its suffix, so that two names never collide.
pub fn public_name(server: &str, raw: &str) -> String {
    let name = format!("mcp__{server}__{raw}");
    if name.len() <= MAX_NAME_CHARS && name.chars().all(is_plain) {
        return name;
    }
    let kept: String = name.chars().map(|c| if is_plain(c) { c } else { '_' }).take(PREFIX_CHARS).collect();
    format!("{kept}_{:.12x}", Sha256::digest(format!("{server}\0{raw}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_plain_short_and_distinct() {
        assert_eq!(public_name("git", "log-1"), "mcp__git__log-1");
        let names = ["a.b", "a/b", &"x".repeat(99), &"x".repeat(100)].map(|raw| public_name("s", raw));
        assert!(names.iter().all(|name| name.len() <= MAX_NAME_CHARS && name.chars().all(is_plain)), "{names:?}");
        assert!(names[0].starts_with("mcp__s__a_b_") && names[0] != names[1] && names[2] != names[3]);
    }
}
