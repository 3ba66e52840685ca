//! Makes what a model wrote fit a tool's parameters, or says what is wrong with it.

use dsh_sdk::{schema, text};
use serde_json::{Map, Value};

/// A schema from elsewhere may refer to itself, so only this many of its alternatives are looked at for one value.
const MAX_ALTERNATIVES: usize = 64;
const MAX_NAME_BYTES: usize = 64;
const MIN_SIMILARITY: f64 = 0.75;

/// Names that the tools of different agents use for one thing, in lower case and without `_` and `-`.
const SYNONYMS: [&[&str]; 11] = [
    &["workdir", "cwd", "dir", "directory", "folder", "workingdir", "workingdirectory"],
    &["filepath", "path", "file", "filename", "dir", "directory", "folder"],
    &["command", "cmd", "script"],
    &["content", "contents", "text", "filetext"],
    &["oldstring", "oldstr", "oldtext", "old"],
    &["newstring", "newstr", "newtext", "new"],
    &["include", "glob", "type"],
    &["ignorecase", "i", "caseinsensitive"],
    &["context", "a", "b", "c"],
    &["offset", "start", "startline", "line"],
    &["runinbackground", "background"],
];

/// Some servers send every value as a string. Returns the arguments with each such string replaced by the value that
/// it spells, or `None` if there is none. A string that the parameter allows is never changed.
pub fn from_strings(parameters: &Value, arguments: &str) -> Option<String> {
    let mut arguments: Value = serde_json::from_str(arguments).ok()?;
    convert(parameters, &[parameters], &mut arguments).then(|| arguments.to_string())
}

/// `schemas` are those that may apply to `value`. Returns whether it changed.
fn convert<'a>(root: &'a Value, schemas: &[&'a Value], value: &mut Value) -> bool {
    let schemas = alternatives(root, schemas);
    let allows = |value: &Value| schemas.iter().any(|schema| has_type(schema, value));
    let converted = value.as_str().filter(|_| !allows(value)).and_then(parse).filter(allows);
    let mut changed = converted.map(|converted| *value = converted).is_some();
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                let of_field =
                    |schema: &&'a Value| schema["properties"].get(name).or(schema.get("additionalProperties"));
                changed |= convert(root, &Vec::from_iter(schemas.iter().filter_map(of_field)), field);
            }
        }
        Value::Array(items) => {
            let of_items = Vec::from_iter(schemas.iter().filter_map(|schema| schema.get("items")));
            items.iter_mut().for_each(|item| changed |= convert(root, &of_items, item));
        }
        _ => {}
    }
    changed
}

/// The schemas, with references and unions replaced by what they stand for.
fn alternatives<'a>(root: &'a Value, schemas: &[&'a Value]) -> Vec<&'a Value> {
    let (mut pending, mut found) = (schemas.to_vec(), Vec::new());
    for _ in 0..MAX_ALTERNATIVES {
        let Some(schema) = pending.pop() else { return found };
        let target = schema["$ref"].as_str().and_then(|path| root.pointer(path.strip_prefix('#')?));
        let cases = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
        let before = pending.len();
        pending.extend(target.into_iter().chain(cases.take(MAX_ALTERNATIVES)));
        found.extend((pending.len() == before || schema.get("type").is_some()).then_some(schema));
    }
    Vec::new()
}

fn has_type(schema: &Value, value: &Value) -> bool {
    let is_named = |name: &Value| match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(_) => name == "number" || name == "integer",
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    };
    match (schema.get("type"), schema["enum"].as_array(), schema.get("const")) {
        (Some(Value::Array(names)), ..) => names.iter().any(is_named),
        (Some(name), ..) => is_named(name),
        (None, Some(values), _) => values.contains(value),
        (None, None, Some(only)) => only == value,
        (None, None, None) => *schema != false,
    }
}

/// Python's templates write booleans with a capital.
fn parse(text: &str) -> Option<Value> {
    match text.trim() {
        "True" => Some(true.into()),
        "False" => Some(false.into()),
        json => serde_json::from_str(json).ok(),
    }
}

/// Returns the arguments as the tool's body gets them.
pub fn checked(parameters: &Value, text: &str) -> Result<String, String> {
    let text = if text.trim().is_empty() { "{}" } else { text };
    let mut arguments: Value = serde_json::from_str(text).map_err(|error| format!("they are not JSON ({error})"))?;
    // An unknown name comes first, since it is often why a required one is missing.
    refuse_unknown(parameters, &arguments)?;
    schema::conform(parameters, &mut arguments)?;
    Ok(arguments.to_string())
}

fn refuse_unknown(schema: &Value, value: &Value) -> Result<(), String> {
    match (value, schema["properties"].as_object()) {
        (Value::Array(items), _) => items.iter().try_for_each(|item| refuse_unknown(&schema["items"], item)),
        (Value::Object(fields), Some(known)) => fields.iter().try_for_each(|(name, field)| match known.get(name) {
            Some(declared) => refuse_unknown(declared, field),
            None if schema["additionalProperties"] != false || field.is_null() || field == "" => Ok(()),
            None => Err(unknown(text::head(name, MAX_NAME_BYTES), known)),
        }),
        _ => Ok(()),
    }
}

fn unknown(name: &str, known: &Map<String, Value>) -> String {
    let guess = nearest(name, known).map(|near| format!(" Did you mean `{near}`?")).unwrap_or_default();
    let all =
        if known.is_empty() { "none".into() } else { Vec::from_iter(known.keys().map(String::as_str)).join(", ") };
    format!("there is no parameter `{name}`, so nothing was done.{guess} The parameters are: {all}")
}

fn nearest<'a>(name: &str, known: &'a Map<String, Value>) -> Option<&'a String> {
    let bare = |name: &str| name.replace(['_', '-'], "").to_lowercase();
    let name = bare(name);
    let similarity = |other: &str| match SYNONYMS.iter().any(|names| names.contains(&&*name) && names.contains(&other))
    {
        true => 1.0,
        false => strsim::jaro_winkler(&name, other),
    };
    let ranked = known.keys().map(|other| (similarity(&bare(other)), other));
    ranked.filter(|(score, _)| *score >= MIN_SIMILARITY).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, other)| other)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_string_becomes_the_value_that_its_parameter_needs() {
        let parameters = json!({"type": "object", "$defs": {"loop": {"$ref": "#/$defs/loop"}, "n": {"type": "number"}},
            "properties": {
                "text": {"type": "string"}, "either": {"type": ["integer", "string"]}, "any": {},
                "flag": {"anyOf": [{"type": "boolean"}, {"type": "null"}]}, "loop": {"$ref": "#/$defs/loop"},
                "list": {"type": "array", "items": {"type": "object", "properties": {"n": {"$ref": "#/$defs/n"}}}},
        }});
        for (sent, expected) in [
            (json!({"text": "1", "either": "1", "any": "1", "loop": "1", "other": "1", "flag": "7"}), None),
            (json!({"flag": "True"}), Some(json!({"flag": true}))),
            (json!({"list": r#"[{"n": " 1.5"}]"#}), Some(json!({"list": [{"n": 1.5}]}))),
            (json!(r#"{"flag": "null"}"#), Some(json!({"flag": null}))),
        ] {
            assert_eq!(from_strings(&parameters, &sent.to_string()), expected.map(|value| value.to_string()), "{sent}");
        }
    }

    #[test]
    fn an_unknown_name_gets_the_nearest_known_one() {
        let properties = json!({"command": {}, "workdir": {}, "timeoutMs": {}});
        let parameters = json!({"properties": properties, "required": ["command"], "additionalProperties": false});
        for (name, hint) in
            [("cwd", "`workdir`?"), ("cmd", "`command`?"), ("timeout", "`timeoutMs`?"), ("zzz", "done. The")]
        {
            let refusal = checked(&parameters, &json!({name: 1}).to_string()).unwrap_err();
            assert!(refusal.contains(hint) && refusal.ends_with("command, workdir, timeoutMs"), "{refusal}");
        }
        assert_eq!(checked(&parameters, r#"{"command": 1, "cwd": null}"#).unwrap(), r#"{"command":1}"#);
    }
}
