//! Lists the server's tools, and gives them names that every model accepts.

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

/// The tools are read one by one, so that a bad one spoils no other.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    tools: Vec<Value>,
    next_cursor: Option<String>,
}

pub async fn list(cx: &Context, connection: &Connection) -> Result<Vec<Value>> {
    let (mut tools, mut params) = (Vec::new(), connection.has_tools.then(|| json!({})));
    for _ in 0..MAX_PAGES {
        let Some(asked) = params else { return Ok(tools) };
        let page: Page = serde_json::from_value(connection.peer.request(cx, "tools/list", asked).await?)?;
        tools.extend(page.tools);
        params = page.next_cursor.filter(|cursor| !cursor.is_empty()).map(|cursor| json!({"cursor": cursor}));
    }
    Err(Error::new("MCP_UNSUPPORTED", format!("its list of tools has over {MAX_PAGES} pages")))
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
