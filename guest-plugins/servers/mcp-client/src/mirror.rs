//! The HTTP headers that repeat parts of a stateless request, so that a gateway can route it without reading the body.

use crate::connection::VERSION_KEY;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use std::collections::BTreeMap;

const ENCODED: (&str, &str) = ("=?base64?", "?=");

#[derive(Default)]
pub struct Mirror {
    /// The input schemas that mark an argument for a header, by tool.
    schemas: BTreeMap<String, Value>,
}

impl Mirror {
    /// Call this with each result, since a list of tools says which arguments to repeat.
    pub fn learn(&mut self, result: &Value) {
        for tool in result["tools"].as_array().into_iter().flatten() {
            let (name, schema) = (tool["name"].as_str().unwrap_or_default(), &tool["inputSchema"]);
            match schema.to_string().contains("x-mcp-header") {
                true => self.schemas.insert(name.into(), schema.clone()),
                false => self.schemas.remove(name),
            };
        }
    }

    /// A request that has a session gets none.
    pub fn headers(&self, request: &Value) -> Vec<(String, String)> {
        let (method, params) = (&request["method"], &request["params"]);
        let Some(version) = params["_meta"].get(VERSION_KEY) else { return Vec::new() };
        let name = params.get("name").unwrap_or(&params["uri"]);
        let mut headers =
            vec![("mcp-protocol-version".into(), version), ("mcp-method".into(), method), ("mcp-name".into(), name)];
        if let Some(schema) = name.as_str().and_then(|name| self.schemas.get(name)).filter(|_| method == "tools/call") {
            add_marked(schema, &params["arguments"], &mut headers);
        }
        headers.into_iter().filter_map(|(name, value)| Some((name, encode(value)?))).collect()
    }
}

fn add_marked<'a>(schema: &Value, value: &'a Value, headers: &mut Vec<(String, &'a Value)>) {
    headers.extend(schema["x-mcp-header"].as_str().map(|name| (format!("mcp-param-{name}"), value)));
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        add_marked(property, &value[key], headers);
    }
}

fn encode(value: &Value) -> Option<String> {
    let Value::String(text) = value else {
        return (value.is_number() || value.is_boolean()).then(|| value.to_string());
    };
    let (start, end) = ENCODED;
    let is_plain = !text.is_empty() && text.trim() == text && text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    Some(if is_plain && !text.starts_with(start) {
        text.clone()
    } else {
        format!("{start}{}{end}", BASE64_STANDARD.encode(text))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn marked_arguments_are_repeated_and_can_not_break_a_header() {
        let mut mirror = Mirror::default();
        let properties = json!({"a": {"x-mcp-header": "A"}, "b": {"x-mcp-header": "B"}, "c": {}});
        mirror.learn(&json!({"tools": [{"name": "t", "inputSchema": {"properties": properties}}]}));
        let params = json!({"name": "t", "arguments": {"a": "x\r\ny", "c": 1}, "_meta": {VERSION_KEY: "v"}});
        let headers = mirror.headers(&json!({"method": "tools/call", "params": params}));
        let lines = Vec::from_iter(headers.iter().map(|(name, value)| format!("{name}: {value}")));
        assert_eq!(
            lines,
            ["mcp-protocol-version: v", "mcp-method: tools/call", "mcp-name: t", "mcp-param-A: =?base64?eA0KeQ==?="]
        );
    }
}
