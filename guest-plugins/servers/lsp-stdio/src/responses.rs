//! Builds file URIs, and parses the several shapes that a server's responses can have.

use dsh_sdk::lsp::{Answer, Location, Position};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

const URI_ESCAPES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn uri(path: &str) -> String {
    format!("file://{}", utf8_percent_encode(path, URI_ESCAPES))
}

/// Returns `None` if the result is malformed.
pub fn locations(result: &Value) -> Option<Answer> {
    let items = match result {
        Value::Null => &[],
        Value::Array(items) => items.as_slice(),
        one => std::slice::from_ref(one),
    };
    Some(Answer { locations: items.iter().map(location).collect::<Option<_>>()?, hover: None, extra: None })
}

fn location(item: &Value) -> Option<Location> {
    let (uri, range) =
        (item.get("uri").or(item.get("targetUri"))?.as_str()?, item.get("range").or(item.get("targetSelectionRange"))?);
    let path =
        uri.strip_prefix("file://").map_or(uri.into(), |path| percent_decode_str(path).decode_utf8_lossy().into());
    let number = |value: &Value| u32::try_from(value.as_u64()?).ok();
    let position = |at: &Value| Some(Position { line: number(&at["line"])?, character: number(&at["character"])? });
    Some(Location { path, start: position(&range["start"])?, end: position(&range["end"])? })
}

pub fn hover(result: &Value) -> Option<Answer> {
    let text = if result.is_null() { String::new() } else { markup(&result["contents"])? };
    Some(Answer { locations: Vec::new(), hover: Some(text).filter(|text| !text.trim().is_empty()), extra: None })
}

fn markup(contents: &Value) -> Option<String> {
    match contents {
        Value::String(text) => Some(text.clone()),
        Value::Array(parts) => Some(parts.iter().map(markup).collect::<Option<Vec<_>>>()?.join("\n\n")),
        other => other["value"].as_str().map(String::from),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn each_response_shape_is_parsed_and_a_malformed_one_is_rejected() {
        let (path, at) = ("/a b/é#1.c", json!({"line": 1, "character": 2}));
        let range = json!({"start": at, "end": at});
        for result in [
            json!({"uri": uri(path), "range": range}),
            json!([{"targetUri": uri(path), "targetSelectionRange": range}]),
        ] {
            assert_eq!(locations(&result).unwrap().locations[0].path, path);
        }
        assert!(locations(&Value::Null).unwrap().locations.is_empty() && locations(&json!([7])).is_none());
        assert_eq!(hover(&json!({"contents": ["a", {"value": "b"}]})).unwrap().hover.unwrap(), "a\n\nb");
        assert!(hover(&Value::Null).unwrap().hover.is_none() && hover(&json!("junk")).is_none());
    }
}
